import { expect, test } from "vitest";

import type { Point, Unit } from "../api/types";
import { withoutDrift } from "./drift";
import { point } from "./examples";

const levels = (points: Point[], unit: Unit = "ns") =>
  withoutDrift(points, unit).map(({ value }) => value);

test("follows the paired changes, whatever the machine's speed did", () => {
  const points = [
    point("a", 100),
    point("b", 180, { base: "a", change: 0 }),
    point("c", 90, { base: "b", change: 0.5 }),
  ];
  expect(levels(points)).toEqual([100, 100, 150]);
});

test("counts a change once when two commits were paired with the same base", () => {
  const points = [
    point("a", 100),
    point("b", 150, { base: "a", change: 0.5 }),
    point("c", 150, { base: "a", change: 0.5 }),
  ];
  expect(levels(points)).toEqual([100, 150, 150]);
});

test("starts again where the base is not shown or the change is unknown", () => {
  const points = [
    point("a", 100, { base: "older", change: 0.5 }),
    point("b", 70, { base: "a", change: null }),
  ];
  expect(withoutDrift(points, "ns")).toEqual([
    { value: 100, startsChain: true },
    { value: 70, startsChain: true },
  ]);
});

test("carries over a new machine, but not over a new workload", () => {
  const after = (setup: Partial<Point>) => [
    point("a", 100),
    point("a", 400, setup),
    point("b", 500, { ...setup, base: "a", change: 0.25 }),
  ];
  expect(levels(after({ machine_class: "slow" }))).toEqual([100, 100, 125]);
  expect(levels(after({ workload: "w2" }))).toEqual([100, 400, 500]);
});

test("adds the changes of a fraction, which are in points", () => {
  const points = [point("a", 0.25), point("b", 0.4, { base: "a", change: 0.25 })];
  expect(levels(points, "fraction")).toEqual([0.25, 0.5]);
});
