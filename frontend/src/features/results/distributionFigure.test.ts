import { expect, test } from "vitest";

import type { ScenarioTrials } from "@/shared/api/types";
import { LIGHT } from "@/shared/charts/figure";
import { NAMES } from "@/shared/testing/examples";
import { distributionFigure, latencyAt, percentileName } from "./distributionFigure";

const base = { requests: 100, quantiles: [0, 0.9, 0.99], latencies_ns: [100e3, 190e3, 1e6] };
const head = {
  requests: 1000,
  quantiles: [0, 0.9, 0.99, 0.999],
  latencies_ns: [150e3, 300e3, 2e6, 4e6],
};

const draw = (distributions: ScenarioTrials["distributions"]) =>
  distributionFigure({ distributions }, NAMES, LIGHT);

test("gives each further nine the same width, out to the longer tail", () => {
  const { data, layout } = draw({ base, head });
  expect(data.map(({ y }) => y)).toEqual([base.latencies_ns, head.latencies_ns]);
  expect((data[1]?.x as number[]).map(Math.round)).toEqual([1, 10, 100, 1000]);
  expect(layout.xaxis).toMatchObject({ type: "log", ticktext: ["p50", "p90", "p99", "p99.9"] });
  expect(layout.yaxis?.ticktext).toEqual(["100 µs", "200 µs", "500 µs", "1 ms", "2 ms"]);
});

test("tells the sides apart without colour", () => {
  expect(draw({ base, head }).data.map(({ line }) => line?.dash)).toEqual(["dot", "solid"]);
});

test("draws a measurement's one side", () => {
  expect(draw({ head }).data.map(({ name }) => name)).toEqual(["Head"]);
});

test("reads a percentile off the curve, and none beyond its end", () => {
  expect(latencyAt(base, 0.5)).toBeCloseTo(150e3);
  expect(latencyAt(base, 0.99)).toBeCloseTo(1e6);
  expect(latencyAt(base, 0.999)).toBeNull();
});

test("never rounds a percentile up to 100", () => {
  const names = [0, 0.4988, 0.9684, 0.99, 0.99968, 0.99999].map(percentileName);
  expect(names).toEqual(["p0", "p50", "p96.8", "p99", "p99.968", "p99.999"]);
});
