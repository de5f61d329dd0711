import { expect, test } from "vitest";

import type { SweepPoint } from "@/shared/api/types";
import { LIGHT } from "@/shared/charts/figure";
import { SIDE_LABELS } from "@/shared/format";
import { growthText, metricNamed } from "@/shared/metrics";
import { canBeLog, filterByValues, sweepFigure } from "./sweepFigure";

const SIZE = { name: "size", values: ["1k", "10"], sizes: [1000, 10] };
const MODE = { name: "mode", values: ["<b>", "plain"], sizes: null };

function point(size: string, mode: string, base: number, head: number): SweepPoint {
  const figures = (value: number) => ({ startup: { value, low: value - 1, high: value + 2 } });
  const metrics = { base: figures(base), head: figures(head) };
  return { scenario: "s", values: { size, mode }, metrics };
}

const POINTS = [point("1k", "<b>", 50, 900), point("1k", "plain", 7, 8), point("10", "<b>", 5, 6)];

test("numbers are joined in order of size, with their intervals", () => {
  const points = filterByValues(POINTS, { mode: "<b>" });
  const { data, layout } = sweepFigure(points, SIZE, "startup", "log", SIDE_LABELS, LIGHT);
  expect(data.map(({ x, y }) => ({ x, y }))).toEqual([
    { x: [10, 1000], y: [5, 50] },
    { x: [10, 1000], y: [6, 900] },
  ]);
  expect(data[1]?.error_y).toMatchObject({ array: [2, 2], arrayminus: [1, 1] });
  expect([layout.xaxis?.type, layout.yaxis?.type]).toEqual(["log", "log"]);
});

test("words are not joined, and stay text", () => {
  const points = filterByValues(POINTS, { size: "1k" });
  const { data, layout } = sweepFigure(points, MODE, "startup", "linear", SIDE_LABELS, LIGHT);
  expect(data[0]).toMatchObject({ mode: "markers", y: [50, 7] });
  expect(layout.xaxis?.ticktext).toEqual(["&lt;b&gt;", "plain"]);
  expect([MODE, SIZE, { ...SIZE, sizes: [0, 1] }].map(canBeLog)).toEqual([false, true, false]);
});

test("a growth is named by its shape and its metric", () => {
  expect(growthText({ value: 1.96, low: 1.8, high: 2.1 })).toBe("quadratic, n^1.96 (1.80 to 2.10)");
  expect(growthText({ value: -0.001, low: null, high: null })).toBe("flat, n^0.00");
  expect(metricNamed("buy.throughput.growth")).toEqual({
    label: "growth of throughput of buy",
    source: "sweep",
    unit: "exponent",
    higherIsBetter: true,
  });
});
