import { expect, test } from "vitest";

import { sparklinePoints } from "./sparklinePoints";

test("a large change fills the box, with more at the top", () => {
  expect(sparklinePoints([100, 150, 200])).toEqual([
    [0, 100],
    [50, 50],
    [100, 0],
  ]);
});

test("noise stays nearly flat", () => {
  expect(sparklinePoints([99, 100]).map(([, y]) => y)).toEqual([52.5, 47.5]);
});

test("a lone value and a line of zeros have a place", () => {
  expect(sparklinePoints([5])).toEqual([[100, 50]]);
  expect(sparklinePoints([0, 0]).map(([, y]) => y)).toEqual([50, 50]);
});
