import { expect, test } from "vitest";

import type { TimeSeries } from "@/shared/api/types";
import { LIGHT } from "@/shared/charts/figure";
import { EMPTY_SIDE, NAMES, traceNamed } from "@/shared/testing/examples";
import { quantitiesIn, timelineFigure } from "./timelineFigure";

const side = (timeline: Record<string, TimeSeries>) => ({
  ...EMPTY_SIDE,
  timeline,
});
const course = (values: number[], rounds: number[]) => ({
  seconds: values.map((_, index) => index + 0.5),
  values,
  rounds,
});

test("draws both sides from zero, and parts the rounds", () => {
  const sides = {
    base: side({ cpu: course([0.2, 0.3, 0.2, 0.4], [1, 1, 2, 2]) }),
    head: side({ cpu: course([0.5, 0.6, 0.5, 0.8], [1, 1, 2, 2]) }),
  };
  const figure = timelineFigure(sides, "cpu", NAMES, LIGHT);
  expect(traceNamed(figure, "Base")).toMatchObject({
    x: [0.5, 1.5, null, 2.5, 3.5],
    y: [0.2, 0.3, null, 0.2, 0.4],
  });
  expect(traceNamed(figure, "Head")?.hovertext?.[4]).toBe("Head<br>Round 2: 0.8 cores");
  expect(figure.layout.yaxis?.tickvals?.[0]).toBe(0);
});

test("joins rounds that are a point each", () => {
  const sides = { head: side({ p50: course([1e3, 2e3, 3e3], [1, 2, 3]) }) };
  expect(timelineFigure(sides, "p50", NAMES, LIGHT).data.map(({ y }) => y)).toEqual([
    [1e3, 2e3, 3e3],
  ]);
});

test("gives time in minutes and hours where it is long", () => {
  const long = { seconds: [0, 7200], values: [1, 1], rounds: [1, 2] };
  const { layout } = timelineFigure({ head: side({ rss: long }) }, "rss", NAMES, LIGHT);
  expect(layout.xaxis).toMatchObject({ tickvals: [0, 1800, 3600, 5400, 7200] });
  expect(layout.xaxis?.ticktext).toEqual(["0", "30 min", "1 h", "1.5 h", "2 h"]);
});

test("offers only what was measured, and errors only if there were any", () => {
  const [none, some] = [course([0], [1]), course([4], [1])];
  expect(quantitiesIn({ head: side({ replies: none, errors: none }) })).toEqual(["replies"]);
  expect(quantitiesIn({ head: side({ errors: some, p99: some }) })).toEqual(["p99", "errors"]);
});
