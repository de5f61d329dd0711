import { useQuery } from "@tanstack/react-query";

import { api, bodyOf } from "./client";
import { MAX_PAGE, pace } from "./polling";
import type { FleetCheck } from "./types";

export function isChecking(check: FleetCheck | null | undefined): boolean {
  return check != null && check.state !== "finished" && check.state !== "failed";
}

export function useFleets() {
  const params = { query: { limit: MAX_PAGE } };
  return useQuery({
    queryKey: ["fleets"],
    queryFn: async () => (await bodyOf(api.GET("/api/v1/fleets", { params }))).items,
    refetchInterval: ({ state }) =>
      pace(state.data?.some(({ leases }) => leases.some((lease) => !lease.idle_since))),
  });
}

export function useFleetActivity(name: string) {
  const params = { path: { name } };
  return useQuery({
    queryKey: ["fleet activity", name],
    queryFn: () => bodyOf(api.GET("/api/v1/fleets/{name}/activity", { params })),
    refetchInterval: ({ state: { data } }) =>
      pace(data && (data.running.length + data.queued > 0 || isChecking(data.last_check))),
  });
}
