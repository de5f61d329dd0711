import { useQuery } from "@tanstack/react-query";

import { api, bodyOf, withDefaults } from "./client";
import { following, pace } from "./polling";
import type { QueryOf, Triage } from "./types";

export function useFindings(query: QueryOf<"/api/v1/findings">, live = false) {
  return useQuery({
    ...following(["findings", query], live),
    queryFn: () => bodyOf(api.GET("/api/v1/findings", { params: { query } })),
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

export function triage(id: number, edits: Partial<Triage>) {
  const [params, body] = [{ path: { finding_id: id } }, withDefaults<Triage>(edits)];
  return bodyOf(api.PATCH("/api/v1/findings/{finding_id}", { params, body }));
}
