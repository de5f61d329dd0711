import type { Distribution, ScenarioTrials } from "../api/types";
import { formatValue } from "../format/units";
import { logAxis } from "./axes";
import {
  type Figure,
  layoutWith,
  lineOf,
  type Palette,
  plain,
  type SideNames,
  SIDES,
  type Trace,
} from "./figure";

const LANDMARKS = [0.5, 0.9, 0.99, 0.999, 0.9999, 0.99999, 0.999999, 0.9999999];

/** One request in this many is slower. On a log axis, each further nine gets the same width. */
const rarity = (quantile: number) => 1 / (1 - quantile);

export function percentileName(quantile: number): string {
  const decimals = Math.max(0, Math.ceil(Math.log10(rarity(quantile)) - 1e-6));
  return `p${Number((quantile * 100).toFixed(Math.max(0, decimals - 1)))}`;
}

/** The round percentiles that at least one curve has enough requests for. */
export function landmarks(curves: Distribution[]): number[] {
  return LANDMARKS.filter((quantile) => curves.some((each) => latencyAt(each, quantile) !== null));
}

/** Null beyond the last request. */
export function latencyAt({ quantiles, latencies_ns }: Distribution, at: number): number | null {
  const index = quantiles.findIndex((quantile) => quantile >= at - 1e-12);
  const [q1, v1] = [quantiles[index], latencies_ns[index]];
  const [q0, v0] = [quantiles[index - 1], latencies_ns[index - 1]];
  if (q1 === undefined || v1 === undefined) return null;
  if (q0 === undefined || v0 === undefined) return v1;
  return v0 + ((v1 - v0) * (at - q0)) / (q1 - q0);
}

export interface Curve {
  name: string;
  distribution: Distribution;
  style: Trace;
}

export function percentileFigure(curves: Curve[], palette: Palette): Figure {
  const data = curves.map(({ name, distribution: { quantiles, latencies_ns }, style }): Trace => ({
    type: "scatter",
    mode: "lines",
    name: plain(name),
    x: quantiles.map(rarity),
    y: latencies_ns,
    hoverinfo: "text",
    hovertext: quantiles.map(
      (quantile, index) =>
        `${plain(name)}<br>${percentileName(quantile)}: ${formatValue(latencies_ns[index], "ns")}`,
    ),
    ...style,
  }));
  const distributions = curves.map(({ distribution }) => distribution);
  const marks = landmarks(distributions);
  const xaxis = {
    type: "log" as const,
    title: { text: "Percentile" },
    tickvals: marks.map(rarity),
    ticktext: marks.map(percentileName),
  };
  const latencies = distributions.flatMap((each) => each.latencies_ns);
  return { data, layout: layoutWith(palette, xaxis, logAxis(latencies, "ns")) };
}

export function distributionFigure(
  { distributions }: Pick<ScenarioTrials, "distributions">,
  names: SideNames,
  palette: Palette,
): Figure {
  const curves = SIDES.flatMap((side) => {
    const distribution = distributions[side];
    const style = { line: lineOf(side, palette) };
    return distribution ? [{ name: names[side], distribution, style }] : [];
  });
  const { data, layout } = percentileFigure(curves, palette);
  return { data, layout: { ...layout, hovermode: "x" } };
}
