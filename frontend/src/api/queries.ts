import { keepPreviousData, useQuery } from "@tanstack/react-query";

import { api, bodyOf } from "./client";
import type { RunBrief } from "./types";

const LIVE_MS = 2000;
// A push can start a run at any time, so a quiet page still looks now and then.
const IDLE_MS = 15_000;
const MAX_PAGE = 500;

const pace = (live: boolean | undefined) => (live ? LIVE_MS : IDLE_MS);

/** `live` is in the key, so that the end of the work fetches its last results at once. */
function following(key: unknown[], live: boolean, idle: number | false = IDLE_MS) {
  return {
    queryKey: [...key, live],
    refetchInterval: live ? LIVE_MS : idle,
    placeholderData: keepPreviousData,
  };
}

export interface Page {
  limit: number;
  offset: number;
}

export function isActive(run: RunBrief): boolean {
  return !["finished", "failed", "cancelled"].includes(run.state);
}

export function useProjects(query: Page) {
  return useQuery({
    queryKey: ["projects", query],
    queryFn: () => bodyOf(api.GET("/api/v1/projects", { params: { query } })),
    refetchInterval: ({ state }) => pace(state.data?.items.some((each) => each.active_runs > 0)),
  });
}

export function useProject(name: string) {
  return useQuery({
    queryKey: ["project", name],
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}", { params: { path: { name } } })),
    refetchInterval: ({ state }) => pace(Boolean(state.data?.active_runs)),
  });
}

export function useMayChange(name: string): boolean {
  const role = useProject(name).data?.role;
  return role === "maintainer" || role === "administrator";
}

export function useMembers(name: string) {
  const params = { path: { name }, query: { limit: MAX_PAGE } };
  return useQuery({
    queryKey: ["members", name],
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/members", { params })),
  });
}

export function usePullRequests(name: string, live: boolean) {
  const params = { path: { name }, query: { limit: 50 } };
  return useQuery({
    ...following(["pulls", name], live),
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/pull-requests", { params })),
  });
}

export function useChannels(name: string) {
  const params = { path: { name } };
  return useQuery({
    queryKey: ["channels", name],
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/channels", { params })),
  });
}

export function useDeliveries(name: string) {
  const params = { path: { name }, query: { limit: 5 } };
  return useQuery({
    queryKey: ["deliveries", name],
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/deliveries", { params })),
    refetchInterval: ({ state }) =>
      pace(state.data?.items.some((each) => each.state === "pending")),
  });
}

export function useFindings(name: string, live: boolean) {
  const params = { path: { name }, query: { limit: MAX_PAGE } };
  return useQuery({
    ...following(["findings", name], live),
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/findings", { params })),
  });
}

export function useRuns(name: string, query: Page, live: boolean) {
  const params = { path: { name }, query };
  return useQuery({
    ...following(["runs", name, query], live),
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/runs", { params })),
  });
}

export function useTrendMetrics(name: string, live: boolean) {
  const params = { path: { name } };
  return useQuery({
    ...following(["metrics", name], live),
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/metrics", { params })),
  });
}

export interface TrendChoice {
  scenario: string;
  metric: string;
  limit: number;
}

/** The data names its metric, since the last trend stays on screen while the next one loads. */
export function useTrend(name: string, query: TrendChoice, live: boolean) {
  const params = { path: { name }, query };
  return useQuery({
    ...following(["trend", name, query], live),
    queryFn: async () => ({
      ...query,
      points: await bodyOf(api.GET("/api/v1/projects/{name}/trend", { params })),
    }),
  });
}

export function useFinding(id: number) {
  const params = { path: { finding_id: id } };
  return useQuery({
    queryKey: ["finding", id],
    queryFn: () => bodyOf(api.GET("/api/v1/findings/{finding_id}", { params })),
    refetchInterval: ({ state }) =>
      pace(state.data?.deliveries?.some((each) => each.state === "pending")),
  });
}

export function useRun(id: number) {
  const params = { path: { run_id: id } };
  return useQuery({
    queryKey: ["run", id],
    queryFn: () => bodyOf(api.GET("/api/v1/runs/{run_id}", { params })),
    refetchInterval: ({ state }) => (state.data && isActive(state.data) ? LIVE_MS : false),
  });
}

export function useRunLog(id: number, live: boolean) {
  const params = { path: { run_id: id } };
  return useQuery({
    ...following(["log", id], live, false),
    queryFn: () => bodyOf(api.GET("/api/v1/runs/{run_id}/log", { params })),
  });
}

export function useComparison(id: number) {
  const params = { path: { comparison_id: id } };
  return useQuery({
    queryKey: ["comparison", id],
    queryFn: () => bodyOf(api.GET("/api/v1/comparisons/{comparison_id}", { params })),
    refetchInterval: ({ state }) => (state.data && !state.data.result ? LIVE_MS : false),
  });
}

export function useTrials(id: number, live: boolean) {
  const params = { path: { comparison_id: id } };
  return useQuery({
    ...following(["trials", id], live, false),
    queryFn: () => bodyOf(api.GET("/api/v1/comparisons/{comparison_id}/trials", { params })),
  });
}
