import { expect, test } from "vitest";

import { commit, point, traceNamed } from "./examples";
import { LIGHT } from "./figure";
import { around, type Trend, trendFigure } from "./trend";

const POINTS = [
  point("c", 100e3, { low: 90e3, high: 130e3, comparison_id: 7 }),
  point("a", 120e3, { base: "c", change: 0, comparison_id: 8 }),
  point("b", 140e3, { base: "a", change: 0.5, comparison_id: 9 }),
];

const draw = (trend: Partial<Trend> = {}) =>
  trendFigure({ points: POINTS, unit: "ns", findings: [], view: "both", ...trend }, LIGHT);

test("draws the values in the order given, with their intervals and comparisons", () => {
  expect(traceNamed(draw(), "As measured")).toMatchObject({
    x: [0, 1, 2],
    y: [100e3, 120e3, 140e3],
    error_y: { array: [30e3, 0, 0], arrayminus: [10e3, 0, 0] },
    customdata: [7, 8, 9],
  });
  expect(traceNamed(draw(), "Drift removed")?.y).toEqual([100e3, 100e3, 150e3]);
  expect(draw().layout.xaxis?.ticktext).toEqual(["c", "a", "b"]);
});

test("marks a culprit and its fix on the line that is shown", () => {
  const findings = [{ id: 1, commit: commit("a"), fixed_by: commit("b") }];
  expect(traceNamed(draw({ findings }), "Culprit")).toMatchObject({ x: [1], y: [100e3] });
  expect(traceNamed(draw({ findings }), "Fix")).toMatchObject({ x: [2], y: [150e3] });
  const measured = draw({ findings, view: "measured" });
  expect(traceNamed(measured, "Culprit")?.y).toEqual([120e3]);
  expect(traceNamed(measured, "Drift removed")).toBeUndefined();
});

test("marks changes of setup, and breaks the line at a new workload", () => {
  const setup = { machine_class: "big", pairing: "sequential" } as const;
  const figure = draw({
    points: [
      point("a", 1),
      point("b", 9, { ...setup, base: "a", change: 1 }),
      point("c", 5, { ...setup, workload: "w2" }),
    ],
  });
  expect(figure.layout.annotations).toMatchObject([
    { x: 0.5, text: "new machine, whole trials" },
    { x: 1.5, text: "new workload" },
  ]);
  expect(traceNamed(figure, "Drift removed")?.y).toEqual([1, 2, null, 5]);
});

test("gives a commit that was measured twice one place", () => {
  const points = [point("a", 1), point("a", 2, { workload: "w2" }), point("b", 3)];
  expect(traceNamed(draw({ points }), "As measured")?.x).toEqual([0, 0, 1]);
});

test("keeps a commit's subject as text", () => {
  const points = [point("a", 37e3, { commit: commit("a", "Use <a href='x'> & more") })];
  const [hover] = traceNamed(draw({ points }), "As measured")?.hovertext ?? [];
  expect(hover).toContain("Use &lt;a href='x'&gt; &amp; more");
  expect(hover).toContain("37 µs");
});

test("cuts a series down to a commit's neighbours", () => {
  expect(around(POINTS, "c", 1)).toEqual(POINTS.slice(0, 2));
  expect(around(POINTS, "absent", 1)).toBeNull();
});
