/** How a metric grows along a sweep, in the words that alerts use. */

import catalogue from "@/shared/api/generated/metrics.json";
import type { Estimate } from "@/shared/api/types";
import { formatExponent, formatValue } from "@/shared/format";

function growthShape(exponent: number): string {
  return catalogue.growthShapes.find(({ below }) => below === null || exponent < below)?.name ?? "";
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
