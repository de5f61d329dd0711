import type { Comparison } from "@/shared/api/types";
import { shortSha, unique } from "@/shared/format";

interface Compared {
  base: { sha: string } | null;
  head: { sha: string };
  purpose: Comparison["purpose"];
  result?: Comparison["result"];
}

function shellQuote(word: string): string {
  return /^[\w./=,-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** The command that measures the same thing in a checkout. */
export function reproduceCommand(sides: Compared, scenarios: string[] = []): string {
  const { base, head, purpose } = sides;
  const contrast = sides.result?.contrast;
  let subcommand = ["measure"];
  if (contrast?.of === "variants") {
    subcommand = ["variants", "--between", shellQuote(contrast.base), shellQuote(contrast.head)];
  } else if (base && !contrast) {
    subcommand = ["compare", shellQuote(shortSha(base.sha))];
  }
  return [
    "tailwatch",
    ...subcommand,
    shellQuote(shortSha(head.sha)),
    ...unique(scenarios).flatMap((name) => ["--scenario", shellQuote(name)]),
    ...(purpose === "whole_trials" ? ["--pairing", "sequential"] : []),
  ].join(" ");
}
