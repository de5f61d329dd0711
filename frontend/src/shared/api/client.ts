import createClient from "openapi-fetch";

import type { paths } from "./generated/schema";

/** `status` is 0 when the server did not respond. */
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
    // The cookie is read for each request, since signing in replaces it.
    const token = /(?:^|; )tailwatch_csrf=([^;]+)/.exec(document.cookie)?.[1];
    if (token && request.method !== "GET") request.headers.set("X-CSRFToken", token);
  },
});

export interface ApiResponse<T> {
  data?: T;
  error?: unknown;
  response: Response;
}

/** Returns the response's body, or throws an ApiError that says what went wrong. */
export async function bodyOf<T>(call: Promise<ApiResponse<T>>): Promise<T> {
  const { data, error, response } = await call.catch(() => {
    throw new ApiError(0, "The server does not answer.");
  });
  if (response.ok) return data as T;
  const detail = typeof error === "object" && error && "detail" in error ? error.detail : null;
  const fallback = `The server answered with status ${response.status}.`;
  throw new ApiError(response.status, typeof detail === "string" ? detail : fallback);
}

/** Lets a request's body omit keys that have defaults, which the generated types mark as required. */
export function withDefaults<T>(body: Partial<T>): T {
  return body as T;
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}
