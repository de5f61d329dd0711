/** Light or dark: the system's setting, unless the user has chosen one in this browser. */

import { useSyncExternalStore } from "react";

export type Theme = "light" | "dark";

const KEY = "tailwatch theme";
const systemIsDark = window.matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<() => void>();
let chosen = storage()?.getItem(KEY);

/** A browser may refuse storage, and the choice then lasts as long as the page. */
function storage(): Storage | null {
  try {
    return window.localStorage;
  } catch {
    return null;
  }
}

const systemTheme = (): Theme => (systemIsDark.matches ? "dark" : "light");
const current = (): Theme => (chosen === "light" || chosen === "dark" ? chosen : systemTheme());

function apply() {
  document.documentElement.dataset.theme = current();
  for (const notify of listeners) notify();
}

apply();
systemIsDark.addEventListener("change", apply);

/** Choosing the system's own theme clears the choice, so that the page follows the system again. */
export function chooseTheme(theme: Theme) {
  chosen = theme === systemTheme() ? null : theme;
  if (chosen) storage()?.setItem(KEY, chosen);
  else storage()?.removeItem(KEY);
  apply();
}

function subscribe(notify: () => void) {
  listeners.add(notify);
  return () => listeners.delete(notify);
}

export function useTheme(): Theme {
  return useSyncExternalStore(subscribe, current);
}
