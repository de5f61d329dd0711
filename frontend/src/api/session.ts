import { QueryCache, QueryClient, useMutation, useQuery } from "@tanstack/react-query";

import { api, ApiError, bodyOf, hasStatus } from "./client";

const SESSION = ["session"];

export const queryClient: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError(error) {
      if (hasStatus(error, 401)) queryClient.setQueryData(SESSION, null);
    },
  }),
  defaultOptions: {
    queries: {
      // The browser's idea of being offline says nothing of a server on loopback.
      networkMode: "always",
      retry: (failures, error) => failures < 2 && !isRefusal(error),
    },
    mutations: { networkMode: "always" },
  },
});

function isRefusal(error: Error): boolean {
  return error instanceof ApiError && error.status >= 400 && error.status < 500;
}

/** Its data is the user, or null when nobody is signed in. */
export function useSession() {
  return useQuery({
    queryKey: SESSION,
    staleTime: Infinity,
    queryFn: () => bodyOf(api.GET("/api/v1/session")),
  });
}

export function useIsAdministrator(): boolean {
  return useSession().data?.is_superuser ?? false;
}

/** Asked only of a visitor. With nothing public, there is no page to try before signing in. */
export function useAnythingPublic(isVisitor: boolean) {
  return useQuery({
    queryKey: ["anything public"],
    enabled: isVisitor,
    queryFn: async () => {
      const params = { query: { limit: 1 } };
      return (await bodyOf(api.GET("/api/v1/projects", { params }))).count > 0;
    },
  });
}

export function useProviders() {
  return useQuery({
    queryKey: ["providers"],
    queryFn: () => bodyOf(api.GET("/api/v1/session/providers")),
  });
}

export function useSignIn() {
  return useMutation({
    mutationFn: (body: { username: string; password: string } | { secret: string }) =>
      "secret" in body
        ? bodyOf(api.POST("/api/v1/session/link", { body }))
        : bodyOf(api.POST("/api/v1/session", { body })),
    onSuccess(user) {
      // What the last user saw is not for this one.
      queryClient.removeQueries({ predicate: ({ queryKey }) => queryKey[0] !== SESSION[0] });
      queryClient.setQueryData(SESSION, user);
    },
  });
}

export function useSignOut() {
  return useMutation({
    mutationFn: () =>
      bodyOf(api.DELETE("/api/v1/session")).catch((error: unknown) => {
        if (!hasStatus(error, 401)) throw error;
      }),
    onSuccess: () => window.location.assign("/login"),
  });
}
