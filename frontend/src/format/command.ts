import type { Comparison } from "../api/types";
import { shortSha } from "./units";

interface Sides {
  base: { sha: string } | null;
  head: { sha: string };
  purpose: Comparison["purpose"];
  result?: Comparison["result"];
}

function quoted(word: string): string {
  return /^[\w./=,-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** The command that measures the same thing in a checkout. */
export function commandFor(sides: Sides, scenarios: string[] = []): string {
  const { base, head, purpose } = sides;
  const contrast = sides.result?.contrast;
  const commits =
    contrast?.of === "variants"
      ? ["variants", "--between", quoted(contrast.base), quoted(contrast.head)]
      : base && !contrast
        ? ["compare", quoted(shortSha(base.sha))]
        : ["measure"];
  return [
    "tailwatch",
    ...commits,
    quoted(shortSha(head.sha)),
    ...[...new Set(scenarios)].flatMap((name) => ["--scenario", quoted(name)]),
    ...(purpose === "whole_trials" ? ["--pairing", "sequential"] : []),
  ].join(" ");
}
