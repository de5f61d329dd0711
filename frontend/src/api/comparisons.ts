import { keepPreviousData, useQuery } from "@tanstack/react-query";

import { api, bodyOf } from "./client";
import { following, LIVE_MS } from "./polling";
import { wasAbandoned } from "./runs";

// Merging histograms takes the server's CPU, which a local fleet is measuring on.
const HISTOGRAMS_MS = 10_000;

function merging(key: unknown[], live: boolean) {
  return {
    queryKey: [...key, live],
    refetchInterval: live && HISTOGRAMS_MS,
    staleTime: live ? 0 : Infinity,
    placeholderData: keepPreviousData,
  };
}

export function useComparison(id: number | null) {
  const params = { path: { comparison_id: id ?? 0 } };
  return useQuery({
    queryKey: ["comparison", id],
    enabled: id !== null,
    queryFn: () => bodyOf(api.GET("/api/v1/comparisons/{comparison_id}", { params })),
    refetchInterval: ({ state: { data } }) =>
      data && !data.result && !wasAbandoned(data.run_id) ? LIVE_MS : false,
  });
}

export function useLiveRounds(id: number) {
  const params = { path: { comparison_id: id } };
  return useQuery({
    ...following(["rounds", id], true),
    queryFn: () => bodyOf(api.GET("/api/v1/comparisons/{comparison_id}/rounds", { params })),
  });
}

export function useTrials(id: number, live: boolean) {
  const params = { path: { comparison_id: id } };
  return useQuery({
    ...merging(["trials", id], live),
    queryFn: () => bodyOf(api.GET("/api/v1/comparisons/{comparison_id}/trials", { params })),
  });
}

export function useDetails(id: number, scenario: string, live: boolean) {
  const params = { path: { comparison_id: id }, query: { scenario } };
  return useQuery({
    ...merging(["details", id, scenario], live),
    queryFn: () => bodyOf(api.GET("/api/v1/comparisons/{comparison_id}/details", { params })),
  });
}
