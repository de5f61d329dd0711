import { expect, test } from "vitest";

import { intervalFigure } from "./intervalFigure";

const near = (value: number) => expect.closeTo(value) as number;

test("puts the threshold, zero and the interval on one scale", () => {
  expect(intervalFigure({ change: 0.2, low: 0.15, high: 0.3, threshold: 0.1 })).toEqual({
    threshold: [near(8), near(50)],
    zero: near(29),
    change: near(71),
    interval: [near(60.5), near(92)],
  });
});

test("runs an unbounded end to the edge, and invents no interval", () => {
  expect(intervalFigure({ change: 1, low: 0.5 })?.interval).toEqual([near(50), 100]);
  expect(intervalFigure({ change: 0 })).toMatchObject({ change: 50, interval: null });
  expect(intervalFigure({ change: null })).toBeNull();
});
