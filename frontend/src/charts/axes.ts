/** Value axes whose ticks read 200 µs and 1 ms, where Plotly's would read 200k and 1M. */

import type { LayoutAxis } from "plotly.js";

import type { Unit } from "../api/types";
import { formatValue } from "../format/units";

const ROUND = [1, 2, 5];
const MAX_TICKS = 7;

function ticks(tickvals: number[], unit: Unit): Partial<LayoutAxis> {
  return { tickvals, ticktext: tickvals.map((value) => formatValue(value, unit, 5)) };
}

function roundTicks(low: number, high: number): number[] {
  const least = (high - low) / (MAX_TICKS - 1);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * (ROUND.find((each) => each * decade >= least) ?? 10);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

function extent(values: number[]): [number, number] {
  return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
}

export function linearAxis(values: number[], unit: Unit): Partial<LayoutAxis> {
  if (!values.length) return {};
  const [least, most] = extent(values);
  // The floor keeps a flat series from having its noise blown up into cliffs.
  const padding = Math.max((most - least) * 0.12, most * 0.02) || (unit === "fraction" ? 0.01 : 5);
  const [low, high] = [least - padding, most + padding];
  const marks = roundTicks(low, high).filter((value) => value >= 0);
  return { range: [low, high], ...ticks(marks, unit) };
}

export function logAxis(values: number[], unit: Unit): Partial<LayoutAxis> {
  const positive = values.filter((value) => value > 0);
  if (!positive.length) return { type: "log" };
  const [least, most] = extent(positive);
  const [low, high] = [least / 1.15, most * 1.15];
  const factors = high / low > 1000 ? [1] : ROUND;
  const marks = [];
  for (let decade = 10 ** Math.floor(Math.log10(low)); decade <= high; decade *= 10) {
    marks.push(...factors.map((each) => each * decade).filter((at) => at >= low && at <= high));
  }
  return {
    type: "log",
    range: [Math.log10(low), Math.log10(high)],
    ...ticks(marks.length >= 3 ? marks : roundTicks(low, high), unit),
  };
}
