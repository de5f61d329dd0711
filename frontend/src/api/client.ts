import createClient from "openapi-fetch";

import type { paths } from "./generated/schema";

/** `status` is 0 when the server gave no reply. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const api = createClient<paths>();

api.use({
  onRequest({ request }) {
    // Read each time, since signing in replaces it.
    const token = /(?:^|; )tailwatch_csrf=([^;]+)/.exec(document.cookie)?.[1];
    if (token && request.method !== "GET") request.headers.set("X-CSRFToken", token);
  },
});

interface Reply<T> {
  data?: T;
  error?: unknown;
  response: Response;
}

/** The reply's body, or an ApiError that says what went wrong. */
export async function bodyOf<T>(call: Promise<Reply<T>>): Promise<T> {
  const { data, error, response } = await call.catch(() => {
    throw new ApiError(0, "The server does not answer.");
  });
  if (response.ok) return data as T;
  const detail = typeof error === "object" && error && "detail" in error ? error.detail : null;
  const fallback = `The server answered with status ${response.status}.`;
  throw new ApiError(response.status, typeof detail === "string" ? detail : fallback);
}

/** A request's body, less keys that have defaults: the generated types would require those. */
export function withDefaults<T>(body: Partial<T>): T {
  return body as T;
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}
