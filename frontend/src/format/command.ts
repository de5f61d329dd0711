import type { Comparison } from "../api/types";
import { shortSha } from "./units";

interface Sides {
  base: { sha: string } | null;
  head: { sha: string };
  purpose: Comparison["purpose"];
}

function quoted(word: string): string {
  return /^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** The command that measures the same thing in a checkout. */
export function commandFor({ base, head, purpose }: Sides, scenarios: string[] = []): string {
  const commits = base ? ["compare", quoted(shortSha(base.sha))] : ["measure"];
  return [
    "tailwatch",
    ...commits,
    quoted(shortSha(head.sha)),
    ...[...new Set(scenarios)].flatMap((name) => ["--scenario", quoted(name)]),
    ...(purpose === "whole_trials" ? ["--pairing", "sequential"] : []),
  ].join(" ");
}
