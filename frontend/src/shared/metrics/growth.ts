/** How a metric grows along a sweep, in the words that alerts use. */

import type { Estimate } from "@/shared/api/types";
import { formatExponent, formatValue } from "@/shared/format";

// prettier-ignore
const SHAPES = [
  [-0.25, "falling"], [0.25, "flat"], [0.75, "sublinear"], [1.35, "linear"],
  [1.7, "superlinear"], [2.5, "quadratic"],
] as const;

export function growthShape(exponent: number): string {
  return SHAPES.find(([below]) => exponent < below)?.[1] ?? "cubic or worse";
}

export function growthText({ value, low, high }: Estimate): string {
  const bounds =
    low === null || high === null ? "" : ` (${formatExponent(low)} to ${formatExponent(high)})`;
  return `${growthShape(value)}, ${formatValue(value, "exponent")}${bounds}`;
}

export function growthChange(base: number, head: number): string {
  const [before, after] = [growthShape(base), growthShape(head)];
  return before === after ? `is still ${after}` : `went from ${before} to ${after}`;
}
