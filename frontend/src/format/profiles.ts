import { withChanges } from "../address";
import type { Unit } from "../api/types";
import { formatValue } from "./units";

export function signed(value: number, unit: Unit): string {
  return `${value < 0 ? "−" : "+"}${formatValue(Math.abs(value), unit)}`;
}

export function costText({ base, head }: { base: number; head: number }, unit: Unit): string {
  const change = head === base ? "" : ` (${signed(head - base, unit)})`;
  return `${formatValue(base, unit)} → ${formatValue(head, unit)}${change}`;
}

/** The flame graph's search for exactly this function. */
export const exactly = (name: string) => `"${name}"`;

export function profileAddress(comparison: number, scenario: string, name?: string): string {
  const query = withChanges("", { scenario, function: name && exactly(name) });
  return `/comparisons/${comparison}?${query}#profile`;
}
