/** Latency against load, from the steps of each side's searches for its capacity. */

import type { CapacitySearch } from "../api/types";
import { formatShare, formatValue } from "../format/units";
import { fittingAxis, linearAxis } from "./axes";
import {
  type Figure,
  layoutWith,
  lineOf,
  type Palette,
  plain,
  type Side,
  type SideNames,
  SYMBOLS,
  type Trace,
} from "./figure";

export type Percentile = "p50" | "p99";

/** The one that found the median capacity. Curves of different rounds would cross in a tangle. */
export function typicalSearch(searches: CapacitySearch[]): CapacitySearch | undefined {
  return searches.toSorted((a, b) => a.rps - b.rps)[Math.floor((searches.length - 1) / 2)];
}

export function capacityFigure(
  searches: [Side, CapacitySearch][],
  percentile: Percentile,
  limit: number | undefined,
  names: SideNames,
  palette: Palette,
): Figure {
  const curves = searches.map(([side, { steps }]): Trace => ({
    type: "scatter",
    mode: "lines+markers",
    name: plain(names[side]),
    x: steps.map(({ rps }) => rps),
    y: steps.map((step) => step[`${percentile}_ns`]),
    line: lineOf(side, palette, 1.5),
    marker: {
      color: palette[side],
      size: 9,
      symbol: steps.map(({ met }) => `${SYMBOLS[side]}${met ? "" : "-open"}`),
    },
    hoverinfo: "text",
    hovertext: steps.map((step) =>
      [
        `${plain(names[side])}: ${step.met ? "met" : "missed"} the limits`,
        `Asked ${formatValue(step.rps, "1/s")}, got ${formatValue(step.achieved, "1/s")}`,
        `${percentile}: ${formatValue(step[`${percentile}_ns`], "ns")}`,
        `Errors: ${formatShare(step.error_rate ?? 0)}`,
      ].join("<br>"),
    ),
  }));
  const steps = searches.flatMap(([, search]) => search.steps);
  const latencies = [...steps.map((step) => step[`${percentile}_ns`]), limit].filter(
    (each) => each != null,
  );
  const xaxis = {
    ...linearAxis(
      steps.map(({ rps }) => rps),
      "count",
    ),
    title: { text: "Requests a second" },
  };
  const rule = (at: number): Trace => ({
    ...{ type: "scatter", mode: "lines", hoverinfo: "skip" },
    name: `Limit, ${formatValue(at, "ns")}`,
    x: xaxis.range as number[],
    y: [at, at],
    line: { color: palette.bad, width: 1, dash: "dash" },
  });
  return {
    data: limit === undefined ? curves : [...curves, rule(limit)],
    layout: layoutWith(palette, xaxis, fittingAxis(latencies, "ns")),
  };
}
