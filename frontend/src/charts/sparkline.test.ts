import { expect, test } from "vitest";

import { sparkline } from "./sparkline";

test("a large change fills the box, with more at the top", () => {
  expect(sparkline([100, 150, 200])).toEqual([
    [0, 100],
    [50, 50],
    [100, 0],
  ]);
});

test("noise stays nearly flat", () => {
  expect(sparkline([99, 100]).map(([, y]) => y)).toEqual([52.5, 47.5]);
});

test("a lone value and a line of zeros have a place", () => {
  expect(sparkline([5])).toEqual([[100, 50]]);
  expect(sparkline([0, 0]).map(([, y]) => y)).toEqual([50, 50]);
});
