import type { Annotations, Shape } from "plotly.js";

import type { FindingBrief, Point, Unit } from "../api/types";
import { PAIRINGS } from "../format/metrics";
import { formatTime } from "../format/time";
import { formatChange, formatInterval, formatValue, shortSha } from "../format/units";
import { linearAxis } from "./axes";
import { type Level, withoutDrift } from "./drift";
import { type Figure, layoutWith, type Palette, plain, type Trace } from "./figure";

export const TREND_VIEWS = ["both", "measured", "chained"] as const;
export type TrendView = (typeof TREND_VIEWS)[number];

export interface Trend {
  points: Point[];
  unit: Unit;
  findings: Pick<FindingBrief, "id" | "commit" | "fixed_by">[];
  view: TrendView;
}

const MAX_LABELS = 10;
const MAX_SUBJECT = 60;
const CROWDED = 80;

interface Placed extends Point {
  /** The commit's place in git order. A commit that was measured in two setups has one place. */
  x: number;
  level: Level;
  setup: string[];
}

/** What differs from the point before, other than the commit. */
export function setupChanges(before: Point | undefined, point: Point): string[] {
  if (!before) return [];
  return [
    before.machine_class !== point.machine_class && "new machine",
    before.workload !== point.workload && "new workload",
    before.pairing !== point.pairing && PAIRINGS[point.pairing],
  ].filter((each) => each !== false);
}

function place(points: Point[], unit: Unit): Placed[] {
  const levels = withoutDrift(points, unit);
  let x = -1;
  return points.map((point, index) => {
    const before = points[index - 1];
    if (before?.commit.sha !== point.commit.sha) x += 1;
    const level = levels[index] ?? { value: point.value, startsChain: true };
    return { ...point, x, level, setup: setupChanges(before, point) };
  });
}

function describe(point: Placed, unit: Unit): string {
  const { sha, subject, author_name, committed_at } = point.commit;
  const cut = subject.length > MAX_SUBJECT ? `${subject.slice(0, MAX_SUBJECT)}…` : subject;
  const interval = formatInterval(point.low, point.high, (bound) => formatValue(bound, unit));
  const verdict = point.verdict ? `, ${point.verdict}` : "";
  return [
    `<b>${plain(cut)}</b>`,
    `${shortSha(sha)}, ${plain(author_name)}, ${formatTime(committed_at)}`,
    `As measured: <b>${formatValue(point.value, unit)}</b> (${interval})`,
    point.change !== null && `Against its base: ${formatChange(point.change, unit)}${verdict}`,
    !point.level.startsChain && `Drift removed: ${formatValue(point.level.value, unit)}`,
    `${plain(point.machine_class)}, ${PAIRINGS[point.pairing]}`,
  ]
    .filter(Boolean)
    .join("<br>");
}

/** A null in `points` breaks the line. `customdata` is the comparison that a click opens. */
function trace(points: (Placed | null)[], y: (point: Placed) => number, unit: Unit): Trace {
  return {
    type: "scatter",
    x: points.map((point) => point && point.x),
    y: points.map((point) => point && y(point)),
    customdata: points.map((point) => point && point.comparison_id),
    hoverinfo: "text",
    hovertext: points.map((point) => (point ? describe(point, unit) : "")),
  };
}

function measuredTrace(points: Placed[], unit: Unit, palette: Palette, alone: boolean): Trace {
  const color = alone ? palette.base : palette.muted;
  const crowded = points.length > CROWDED;
  return {
    ...trace(points, ({ value }) => value, unit),
    name: "As measured",
    mode: "markers",
    marker: { color, size: crowded ? 3 : 7 },
    error_y: {
      type: "data",
      symmetric: false,
      array: points.map(({ high, value }) => (high ?? value) - value),
      arrayminus: points.map(({ low, value }) => value - (low ?? value)),
      color,
      thickness: crowded ? 0.5 : 1,
      width: crowded ? 0 : 3,
    },
  };
}

function chainedTrace(points: Placed[], unit: Unit, palette: Palette): Trace {
  const broken = points.flatMap((point, index) =>
    index > 0 && point.level.startsChain ? [null, point] : [point],
  );
  return {
    ...trace(broken, ({ level }) => level.value, unit),
    name: "Drift removed",
    mode: "lines+markers",
    line: { color: palette.base, width: 2.5 },
    marker: { color: palette.base, size: points.length > CROWDED ? 2 : 6, symbol: "square" },
  };
}

function findingTraces(points: Placed[], trend: Trend, palette: Palette): Trace[] {
  const { findings, unit, view } = trend;
  const height = (point: Placed) => (view === "measured" ? point.value : point.level.value);
  const kinds = [
    ["Culprit", "circle-open", palette.bad, findings.map(({ commit }) => commit.sha)],
    ["Fix", "diamond-open", palette.good, findings.map(({ fixed_by }) => fixed_by?.sha)],
  ] as const;
  return kinds.flatMap(([name, symbol, color, shas]): Trace[] => {
    const marked = points.filter(
      ({ commit, x }, index) => shas.includes(commit.sha) && points[index - 1]?.x !== x,
    );
    if (!marked.length) return [];
    const marker = { symbol, color, size: 20, line: { width: 2.5 } };
    return [{ ...trace(marked, height, unit), name, mode: "markers", marker }];
  });
}

function setupMarks(points: Placed[], palette: Palette) {
  const changed = points.filter(({ setup }) => setup.length);
  const shapes = changed.map(({ x }): Partial<Shape> => ({
    type: "line",
    layer: "below",
    ...{ x0: x - 0.5, x1: x - 0.5, yref: "paper", y0: 0, y1: 1 },
    line: { color: palette.muted, width: 1, dash: "dash" },
  }));
  const annotations = changed.slice(-MAX_LABELS).map(({ x, setup }): Partial<Annotations> => ({
    text: setup.join(", "),
    textangle: "-90",
    showarrow: false,
    ...{ x: x - 0.5, xanchor: "right", yref: "paper", y: 1, yanchor: "top" },
  }));
  return { shapes, annotations };
}

export function trendFigure(trend: Trend, palette: Palette): Figure {
  const { unit, view } = trend;
  const points = place(trend.points, unit);
  const [measured, chained] = [view !== "chained", view !== "measured"];
  const data = [
    ...(measured ? [measuredTrace(points, unit, palette, !chained)] : []),
    ...(chained ? [chainedTrace(points, unit, palette)] : []),
    ...findingTraces(points, trend, palette),
  ];
  const values = points.flatMap(({ value, low, high, level }) => [
    ...(measured ? [value, low ?? value, high ?? value] : []),
    ...(chained ? [level.value] : []),
  ]);
  const last = points.at(-1)?.x ?? 0;
  const every = Math.ceil((last + 1) / MAX_LABELS);
  const labels = new Map(
    points.filter(({ x }) => (last - x) % every === 0).map(({ x, commit }) => [x, commit.sha]),
  );
  const margin = Math.max(0.5, last * 0.02);
  const xaxis = {
    title: { text: "Commits, oldest first", standoff: 8 },
    range: [-margin, last + margin],
    tickvals: [...labels.keys()],
    ticktext: [...labels.values()].map((sha) => sha.slice(0, 7)),
    showgrid: false,
  };
  const layout = layoutWith(palette, xaxis, linearAxis(values, unit));
  return { data, layout: { ...layout, ...setupMarks(points, palette) } };
}

/** The points within `reach` of a commit, or null if it has none. */
export function around(points: Point[], sha: string, reach: number): Point[] | null {
  const index = points.findIndex(({ commit }) => commit.sha === sha);
  return index < 0 ? null : points.slice(Math.max(0, index - reach), index + reach + 1);
}
