import { useQuery } from "@tanstack/react-query";

import { api, bodyOf } from "./client";
import { following, MAX_PAGE, pace, type Page } from "./polling";
import type { Project, ProjectChanges } from "./types";

/** A new project's first poll is about to queue its runs. */
export function isBusy({ active_runs, tip, poll_error, repository }: Project): boolean {
  return active_runs > 0 || Boolean(repository && !tip && !poll_error);
}

export function mayChange({ role }: Project): boolean {
  return role === "maintainer" || role === "administrator";
}

export function useProjects(query: Page = { limit: MAX_PAGE, offset: 0 }) {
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
    refetchInterval: ({ state }) => pace(state.data && isBusy(state.data)),
  });
}

export function useMayChange(name: string): boolean {
  const project = useProject(name).data;
  return project !== undefined && mayChange(project);
}

export function useMembers(name: string) {
  const params = { path: { name }, query: { limit: MAX_PAGE } };
  return useQuery({
    queryKey: ["members", name],
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/members", { params })),
  });
}

export function useSecrets(name: string) {
  const params = { path: { name } };
  return useQuery({
    queryKey: ["secrets", name],
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/secrets", { params })),
  });
}

export function useTriggers(name: string) {
  const params = { path: { name } };
  return useQuery({
    queryKey: ["triggers", name],
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/triggers", { params })),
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
  const params = { path: { name }, query: { limit: 10 } };
  return useQuery({
    queryKey: ["deliveries", name],
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/deliveries", { params })),
    refetchInterval: ({ state }) =>
      pace(state.data?.items.some((each) => each.state === "pending")),
  });
}

export function useForge(name: string) {
  const params = { path: { name } };
  return useQuery({
    queryKey: ["forge", name],
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/forge", { params })),
  });
}

export function useStoredSpec(name: string) {
  const params = { path: { name } };
  return useQuery({
    queryKey: ["stored spec", name],
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/spec", { params })),
  });
}

export function changeProject(name: string, body: ProjectChanges) {
  return bodyOf(api.PATCH("/api/v1/projects/{name}", { params: { path: { name } }, body }));
}
