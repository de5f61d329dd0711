import type { Round, Unit } from "../api/types";
import { metricNamed } from "../format/metrics";
import { formatChange, formatValue } from "../format/units";
import { linearAxis } from "./axes";
import {
  type Figure,
  layoutWith,
  type Palette,
  plain,
  type SideNames,
  SIDES,
  SYMBOLS,
  type Trace,
} from "./figure";

export interface Pair {
  number: number;
  valid: boolean;
  base: number | null;
  head: number | null;
  change: number | null;
}

function changeOf(base: number | null, head: number | null, unit: Unit): number | null {
  if (base === null || head === null) return null;
  if (unit === "fraction") return head - base;
  return base === 0 ? null : head / base - 1;
}

export function pairsOf(rounds: Round[], metric: string, unpaired = false): Pair[] {
  const { unit } = metricNamed(metric);
  return rounds.map(({ valid, metrics }, index) => {
    const [base, head] = [metrics.base?.[metric] ?? null, metrics.head?.[metric] ?? null];
    return {
      number: index + 1,
      valid,
      base,
      head,
      change: unpaired ? null : changeOf(base, head, unit),
    };
  });
}

/** Each round's two values, joined: the joins agree even when the machine's speed wanders. */
export function roundsFigure(
  pairs: Pair[],
  unit: Unit,
  names: SideNames,
  palette: Palette,
  unpaired = false,
): Figure {
  const joins: Trace = {
    type: "scatter",
    mode: "lines",
    x: pairs.flatMap(({ number }) => [number, number, null]),
    y: pairs.flatMap(({ base, head }) => [base, head, null]),
    line: { color: palette.muted, width: 1 },
    hoverinfo: "skip",
    showlegend: false,
  };
  const hovertext = pairs.map((pair) =>
    [
      `Round ${pair.number}${pair.valid ? "" : " (disturbed)"}`,
      ...SIDES.filter((side) => pair[side] !== null).map(
        (side) => `${plain(names[side])}: ${formatValue(pair[side], unit)}`,
      ),
      ...(pair.change === null ? [] : [`Change: ${formatChange(pair.change, unit)}`]),
    ].join("<br>"),
  );
  const sides = SIDES.filter((side) => pairs.some((pair) => pair[side] !== null)).map(
    (side): Trace => ({
      type: "scatter",
      mode: "markers",
      name: plain(names[side]),
      x: pairs.map(({ number }) => number),
      y: pairs.map((pair) => pair[side]),
      marker: {
        color: palette[side],
        size: pairs.length > 60 ? 5 : 9,
        symbol: pairs.map(({ valid }) => `${SYMBOLS[side]}${valid ? "" : "-open"}`),
      },
      hoverinfo: "text",
      hovertext,
    }),
  );
  const values = pairs.flatMap(({ base, head }) => [base, head]).filter((each) => each !== null);
  const xaxis = {
    title: { text: "Round" },
    range: [0.5, pairs.length + 0.5],
    dtick: Math.ceil(pairs.length / 12),
    showgrid: false,
  };
  return {
    data: unpaired ? sides : [joins, ...sides],
    layout: layoutWith(palette, xaxis, linearAxis(values, unit)),
  };
}
