import { keepPreviousData } from "@tanstack/react-query";

import type { Project, QueryOf } from "@/shared/api/types";
import { useGet } from "@/shared/api/useGet";

type TrendQuery = QueryOf<"/api/v1/projects/{name}/trend/chart">;

const QUIET_MS = 60_000;

/** A trend changes when a run ends, which shows in the project's own polled state. */
function trendOptions({ active_runs, open_findings, tip }: Project) {
  return {
    refetchOn: [active_runs, open_findings, tip?.sha],
    refetchInterval: QUIET_MS,
    staleTime: 5000,
    placeholderData: keepPreviousData,
  };
}

export function useTrends(project: Project) {
  const params = { path: { name: project.name } };
  return useGet("/api/v1/projects/{name}/trends", params, trendOptions(project));
}

export function useTrendChart(project: Project, query: TrendQuery) {
  const params = { path: { name: project.name }, query };
  return useGet("/api/v1/projects/{name}/trend/chart", params, trendOptions(project));
}
