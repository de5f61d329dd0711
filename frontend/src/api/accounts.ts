import { useQuery } from "@tanstack/react-query";

import { api, bodyOf } from "./client";
import { MAX_PAGE } from "./polling";

export function useTokens() {
  return useQuery({ queryKey: ["tokens"], queryFn: () => bodyOf(api.GET("/api/v1/tokens")) });
}

export function useUsers(enabled = true) {
  const params = { query: { limit: MAX_PAGE } };
  return useQuery({
    queryKey: ["users"],
    enabled,
    queryFn: async () => (await bodyOf(api.GET("/api/v1/users", { params }))).items,
  });
}
