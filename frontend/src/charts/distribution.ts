import type { Distribution, ScenarioTrials } from "../api/types";
import { formatValue } from "../format/units";
import { logAxis } from "./axes";
import { type Figure, layoutWith, type Palette, type SideNames, SIDES, type Trace } from "./figure";

const LANDMARKS = [0.5, 0.9, 0.99, 0.999, 0.9999, 0.99999, 0.999999, 0.9999999];

/** One request in this many is slower. On a log axis, each further nine gets the same width. */
const rarity = (quantile: number) => 1 / (1 - quantile);

export function percentileName(quantile: number): string {
  const decimals = Math.max(0, Math.ceil(Math.log10(rarity(quantile)) - 1e-6));
  return `p${Number((quantile * 100).toFixed(Math.max(0, decimals - 1)))}`;
}

/** The round percentiles that at least one side has enough requests for. */
export function landmarks({ distributions }: ScenarioTrials): number[] {
  const sides = Object.values(distributions);
  return LANDMARKS.filter((quantile) => sides.some((each) => latencyAt(each, quantile) !== null));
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

export function distributionFigure(
  trials: ScenarioTrials,
  names: SideNames,
  palette: Palette,
): Figure {
  const data = SIDES.flatMap((side): Trace[] => {
    const curve = trials.distributions[side];
    if (!curve) return [];
    return [
      {
        type: "scatter",
        mode: "lines",
        name: names[side],
        x: curve.quantiles.map(rarity),
        y: curve.latencies_ns,
        line: { color: palette[side], width: 2.5, dash: side === "base" ? "dot" : "solid" },
        hoverinfo: "text",
        hovertext: curve.quantiles.map((quantile, index) => {
          const latency = formatValue(curve.latencies_ns[index], "ns");
          return `${names[side]}<br>${percentileName(quantile)}: <b>${latency}</b>`;
        }),
      },
    ];
  });
  const marks = landmarks(trials);
  const latencies = Object.values(trials.distributions).flatMap((each) => each.latencies_ns);
  const layout = layoutWith(
    palette,
    {
      type: "log",
      title: { text: "Percentile", standoff: 8 },
      tickvals: marks.map(rarity),
      ticktext: marks.map(percentileName),
    },
    logAxis(latencies, "ns"),
  );
  return { data, layout: { ...layout, hovermode: "x" } };
}
