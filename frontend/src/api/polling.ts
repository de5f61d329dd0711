/** How often pages ask again. Requests are short, since the server has few threads to hold. */

import { keepPreviousData, useMutation, useQueryClient } from "@tanstack/react-query";

export const LIVE_MS = 2000;
// A push can start a run at any time, so a quiet page still looks now and then.
const IDLE_MS = 15_000;
export const MAX_PAGE = 500;

export interface Page {
  limit: number;
  offset: number;
}

export const pace = (live: boolean | undefined) => (live ? LIVE_MS : IDLE_MS);

/** `live` is in the key, so that the end of the work fetches its last results at once. */
export function following(key: unknown[], live: boolean, idle: number | false = IDLE_MS) {
  return {
    queryKey: [...key, live],
    refetchInterval: live ? LIVE_MS : idle,
    placeholderData: keepPreviousData,
  };
}

/** A write, after which whatever is on the page is read again. */
export function useChange<T, Input = void>(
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
