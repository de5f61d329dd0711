import { QueryCache, QueryClient, useMutation, useQueryClient } from "@tanstack/react-query";

import { ApiError, hasStatus } from "./client";

/** A mutation that refetches every query on the page once it succeeds. */
export function useApiMutation<T, Input = void>(
  send: (input: Input) => Promise<T>,
  onDone?: (result: T) => unknown,
) {
  const client = useQueryClient();
  return useMutation({
    mutationFn: send,
    async onSuccess(result) {
      await client.invalidateQueries();
      await onDone?.(result);
    },
  });
}

export const SESSION_KEY = ["session"];

export const queryClient: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError(error) {
      if (hasStatus(error, 401)) queryClient.setQueryData(SESSION_KEY, null);
    },
  }),
  defaultOptions: {
    queries: {
      // A server on loopback is reachable even when the browser believes that it is offline.
      networkMode: "always",
      retry: (failures, error) => failures < 2 && !isClientError(error),
    },
    mutations: { networkMode: "always" },
  },
});

function isClientError(error: Error): boolean {
  return error instanceof ApiError && error.status >= 400 && error.status < 500;
}
