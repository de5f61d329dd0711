import { expect, test } from "vitest";

import { axisFromZero, linearAxis, linearOrLogAxis, logAxis } from "./axes";

test("ticks are round, and in the units that people say", () => {
  expect(linearAxis([800e3, 1.4e6], "ns").ticktext).toEqual(["800 µs", "1 ms", "1.2 ms", "1.4 ms"]);
});

test("a series of zeros has an axis, with no negative tick", () => {
  expect(linearAxis([0, 0], "count").ticktext).toEqual(["0", "2", "4"]);
});

test("a log axis has ticks over a narrow range and a wide one", () => {
  expect(logAxis([120, 140], "ns").tickvals).toEqual([110, 120, 130, 140, 150, 160]);
  expect(logAxis([0, 1e3, 1e6], "ns").ticktext).toEqual(["1 µs", "10 µs", "100 µs", "1 ms"]);
});

test("a wild value makes the axis logarithmic, unless that would hide a zero", () => {
  const types = [
    [1, 2],
    [1, 100],
    [0, 100],
  ].map((values) => linearOrLogAxis(values, "ns").type);
  expect(types).toEqual([undefined, "log", undefined]);
});

test("an amount's axis starts at zero, even when there is nothing to show", () => {
  expect(axisFromZero([0.9, 1], "cores").ticktext).toContain("0 cores");
  expect(axisFromZero([], "amount").tickvals).toHaveLength(6);
});
