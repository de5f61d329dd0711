/** One metric against one parameter of a sweep, with each point's interval. */

import type { LayoutAxis } from "plotly.js";

import type { Sweep, SweepPoint, SweptParameter } from "../api/sweeps";
import { metricNamed } from "../format/metrics";
import { formatInterval, formatValue } from "../format/units";
import { axisFromZero, logAxis } from "./axes";
import {
  type Figure,
  layoutWith,
  lineOf,
  type Palette,
  plain,
  type SideNames,
  SIDES,
  SYMBOLS,
  type Trace,
} from "./figure";

export type Axes = "log" | "linear";

/** Keeps the two sides' intervals apart, as a share of the gap between two values. */
const NUDGE = 0.06;

/** Those of `among` that have all these values. */
export function having<T extends { values: Record<string, string> }>(
  among: T[],
  values: Record<string, string>,
): T[] {
  const wanted = Object.entries(values);
  return among.filter((each) => wanted.every(([name, value]) => each.values[name] === value));
}

export function metricsOf({ points }: Sweep): string[] {
  return points.flatMap(({ metrics }) => Object.values(metrics).flatMap(Object.keys));
}

export function canBeLog({ sizes }: SweptParameter): boolean {
  return sizes?.every((size) => size > 0) ?? false;
}

function axisOf({ name, values, sizes }: SweptParameter, axes: Axes): Partial<LayoutAxis> {
  const ticks = { title: { text: plain(name) }, ticktext: values.map(plain) };
  if (sizes) return { ...ticks, type: axes, tickvals: sizes };
  const tickvals = values.map((_, index) => index);
  return {
    ...ticks,
    type: "linear",
    tickvals,
    range: [-0.5, values.length - 0.5],
    showgrid: false,
  };
}

export function sweepFigure(
  points: SweepPoint[],
  along: SweptParameter,
  metric: string,
  axes: Axes,
  names: SideNames,
  palette: Palette,
): Figure {
  const { unit } = metricNamed(metric);
  const write = (value: number) => formatValue(value, unit);
  const paired = points.some(({ metrics }) => metrics.base);
  const sides = SIDES.map((side) => {
    const nudge = paired ? (side === "base" ? -NUDGE : NUDGE) : 0;
    const found = points.flatMap(({ values, metrics }) => {
      const [label = "", estimate] = [values[along.name], metrics[side]?.[metric]];
      const index = along.values.indexOf(label);
      return estimate ? [{ ...estimate, label, at: along.sizes?.[index] ?? index + nudge }] : [];
    });
    return [side, found.toSorted((a, b) => a.at - b.at)] as const;
  }).filter(([, found]) => found.length);
  const data = sides.map(([side, found]): Trace => ({
    type: "scatter",
    // Nothing lies between two protocols.
    mode: along.sizes ? "lines+markers" : "markers",
    name: plain(names[side]),
    x: found.map(({ at }) => at),
    y: found.map(({ value }) => value),
    error_y: {
      ...{ type: "data", symmetric: false, color: palette[side], thickness: 1, width: 4 },
      array: found.map(({ value, high }) => (high ?? value) - value),
      arrayminus: found.map(({ value, low }) => value - (low ?? value)),
    },
    line: lineOf(side, palette, 2),
    marker: { color: palette[side], size: 9, symbol: SYMBOLS[side] },
    hoverinfo: "text",
    hovertext: found.map(({ label, value, low, high }) =>
      [
        plain(`${along.name} = ${label}`),
        `${plain(names[side])}: ${write(value)}`,
        formatInterval(low, high, write),
      ].join("<br>"),
    ),
  }));
  const all = sides.flatMap(([, found]) => found);
  const extent = all.flatMap(({ value, low, high }) => [low ?? value, high ?? value]);
  const isLog = axes === "log" && all.every(({ value }) => value > 0);
  const yaxis = (isLog ? logAxis : axisFromZero)(extent, unit);
  return { data, layout: layoutWith(palette, axisOf(along, axes), { type: "linear", ...yaxis }) };
}
