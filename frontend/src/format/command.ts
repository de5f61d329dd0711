import type { Comparison } from "../api/types";
import { shortSha } from "./units";

function quoted(word: string): string {
  return /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** The command that measures the same thing in a checkout. */
export function commandFor(
  { base, head, purpose }: Pick<Comparison, "base" | "head" | "purpose">,
  scenarios: string[] = [],
): string {
  const commits = base ? ["compare", shortSha(base.sha)] : ["measure"];
  return [
    "tailwatch",
    ...commits,
    shortSha(head.sha),
    ...[...new Set(scenarios)].flatMap((name) => ["--scenario", quoted(name)]),
    ...(purpose === "whole_trials" ? ["--pairing", "sequential"] : []),
  ].join(" ");
}
