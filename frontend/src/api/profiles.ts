import { useQuery } from "@tanstack/react-query";

import { api, bodyOf } from "./client";
import type { components } from "./generated/schema";
import { following, pace } from "./polling";

type Schemas = components["schemas"];

export type FunctionChange = Schemas["FunctionChange"];
export type ProfileSummary = Schemas["ProfileSummary"];
export type Stacks = Schemas["Stacks"];

const PROFILES = "/api/v1/comparisons/{comparison_id}/profiles";

export function useProfiles(id: number, live: boolean) {
  return useQuery({
    ...following(["profiles", id], live),
    queryFn: () => bodyOf(api.GET(PROFILES, { params: { path: { comparison_id: id } } })),
    refetchInterval: ({ state }) => pace(state.data?.pending),
  });
}

/** They may be megabytes, so they are fetched again only for a new profile. */
export function useStacks(id: number, { scenario, base, head }: ProfileSummary) {
  const params = { path: { comparison_id: id, scenario } };
  return useQuery({
    queryKey: ["stacks", id, scenario, base, head],
    queryFn: async () => (await bodyOf(api.GET(`${PROFILES}/{scenario}`, { params }))).stacks,
    staleTime: "static",
    structuralSharing: false,
  });
}

export function requestProfile(id: number, scenario: string) {
  const [params, body] = [{ path: { comparison_id: id } }, { scenarios: [scenario] }];
  return bodyOf(api.POST(PROFILES, { params, body }));
}
