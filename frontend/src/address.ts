/** The view's state, which lives in the URL. */

import { useLocation, useParams, useSearchParams } from "react-router";

import type { Page } from "./api/queries";

/** The sign-in page, set to come back here. */
export function useLoginAddress(): string {
  const { pathname, search } = useLocation();
  const next = new URLSearchParams({ next: pathname + search }).toString();
  return pathname === "/" ? "/login" : `/login?${next}`;
}

export function useId(): number {
  const id = Number(useParams().id);
  // No row has the id 0, so the server's own "not found" answers for a mangled link too.
  return Number.isSafeInteger(id) && id > 0 ? id : 0;
}

/** One of `options`, by its key in the query string. The first serves when none matches. */
export function useChoice<T>(name: string, options: readonly T[], keyOf: (option: T) => string) {
  const [query, setQuery] = useSearchParams();
  const chosen = options.find((option) => keyOf(option) === query.get(name)) ?? options[0];
  const choose = (key: string) => {
    const next = new URLSearchParams(query);
    next.set(name, key);
    setQuery(next, { replace: true });
  };
  return [chosen, choose] as const;
}

export function usePage(limit: number): Page {
  const [query] = useSearchParams();
  const page = Number(query.get("page"));
  return {
    limit,
    offset: Number.isInteger(page) && page > 1 && page < 1e6 ? (page - 1) * limit : 0,
  };
}

/** Where to go after signing in: only ever a page of this site. */
export function pageToReturnTo(next: string | null): string {
  return next !== null && /^\/(?!\/)[^\\\s]*$/.test(next) ? next : "/";
}
