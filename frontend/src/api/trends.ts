import { keepPreviousData, useQuery } from "@tanstack/react-query";

import { api, bodyOf } from "./client";
import type { Project, QueryOf } from "./types";

export type TrendChoice = QueryOf<"/api/v1/projects/{name}/trend/chart">;

const QUIET_MS = 60_000;

/** A trend changes when a run ends, which the project's own polling shows. */
function withRuns(key: unknown[], { name, active_runs, open_findings, tip }: Project) {
  return {
    queryKey: [...key, name, active_runs, open_findings, tip?.sha],
    refetchInterval: QUIET_MS,
    staleTime: 5000,
    placeholderData: keepPreviousData,
  };
}

export function useTrends(project: Project) {
  const params = { path: { name: project.name } };
  return useQuery({
    ...withRuns(["trends"], project),
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/trends", { params })),
  });
}

export function useTrendChart(project: Project, query: TrendChoice) {
  const params = { path: { name: project.name }, query };
  return useQuery({
    ...withRuns(["trend", query], project),
    queryFn: () => bodyOf(api.GET("/api/v1/projects/{name}/trend/chart", { params })),
  });
}
