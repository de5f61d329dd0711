/** The view's state, which lives in the URL. */

import { useLocation, useParams, useSearchParams } from "react-router";

import type { Page } from "./api/polling";

export const OWN_TOOL = "tailwatch-load";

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

type Changes = Record<string, string | number | null | undefined>;

/** `query` with these keys set, or removed where the value is null or undefined. */
export function withChanges(query: URLSearchParams | string, changes: Changes): string {
  const next = new URLSearchParams(query);
  for (const [name, value] of Object.entries(changes)) {
    if (value == null) next.delete(name);
    else next.set(name, String(value));
  }
  return next.toString();
}

/** A change replaces the entry in the history, unless Back should undo it. */
export function useView() {
  const [query, setQuery] = useSearchParams();
  // The router renders late, so a second change in quick succession would see an old `query`.
  const change = (changes: Changes, { undoable = false } = {}) =>
    setQuery(withChanges(window.location.search, changes), { replace: !undoable });
  return [query, change] as const;
}

export function wholeNumber(text: string | null): number | undefined {
  return text !== null && /^\d{1,9}$/.test(text) ? Number(text) : undefined;
}

export function trendsAddress(project: string, view: Changes): string {
  return `/projects/${project}/trends?${withChanges("", view)}`;
}

/** What names a trend in an address. Our own generator goes without saying. */
export function trendView({
  scenario,
  metric,
  tool,
}: Record<"scenario" | "metric" | "tool", string>) {
  return { scenario, metric, tool: tool === OWN_TOOL ? null : tool };
}

/** One of `options`, by its key in the query string. The first serves when none matches. */
export function useChoice<T>(name: string, options: readonly T[], keyOf: (option: T) => string) {
  const [query, change] = useView();
  const chosen = options.find((option) => keyOf(option) === query.get(name)) ?? options[0];
  return [chosen, (key: string) => change({ [name]: key })] as const;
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
