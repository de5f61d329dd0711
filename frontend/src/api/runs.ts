import { useQuery, useQueryClient } from "@tanstack/react-query";

import { api, bodyOf, withDefaults } from "./client";
import { following, LIVE_MS } from "./polling";
import { queryClient } from "./session";
import type { Log, NewRun, QueryOf, RunBrief } from "./types";

const LOG_MS = 1000;

export function isActive(run: RunBrief): boolean {
  return !["finished", "failed", "cancelled"].includes(run.state);
}

/** As far as the page has seen. */
export function wasAbandoned(id: number): boolean {
  const state = queryClient.getQueryData<RunBrief>(["run", id])?.state;
  return state === "failed" || state === "cancelled";
}

export function useRuns(
  name: string,
  query: QueryOf<"/api/v1/projects/{name}/runs">,
  live: boolean,
) {
  const params = { path: { name }, query };
  return useQuery({
    ...following(["runs", name, query], live),
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/runs", { params })),
  });
}

export function useRun(id: number | null | undefined) {
  const params = { path: { run_id: id ?? 0 } };
  return useQuery({
    queryKey: ["run", id],
    enabled: id != null,
    queryFn: () => bodyOf(api.GET("/api/v1/runs/{run_id}", { params })),
    refetchInterval: ({ state: { data } }) =>
      data && [data, ...data.follow_ups].some(isActive) ? LIVE_MS : false,
  });
}

export function startRun(name: string, run: Partial<NewRun>) {
  const [params, body] = [{ path: { name } }, withDefaults<NewRun>(run)];
  return bodyOf(api.POST("/api/v1/projects/{name}/runs", { params, body }));
}

/** While the run is live, each request brings only the new lines. */
export function useRunLog(id: number, live: boolean) {
  const client = useQueryClient();
  return useQuery({
    ...following(["log", id], live),
    refetchInterval: live && LOG_MS,
    async queryFn({ queryKey }): Promise<Log> {
      const known = client.getQueryData<Log>(queryKey);
      const params = { path: { run_id: id }, query: { after: known?.cursor } };
      const news = await bodyOf(api.GET("/api/v1/runs/{run_id}/log", { params }));
      return { ...news, text: (known?.text ?? "") + news.text };
    },
  });
}
