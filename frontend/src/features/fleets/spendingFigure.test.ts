import { expect, test } from "vitest";

import { LIGHT } from "@/shared/charts/figure";
import { traceNamed } from "@/shared/testing/examples";
import { projectedTotal, spendingFigure } from "./spendingFigure";

const month = (now: string) => ({
  month_ends_at: "2030-05-01T00:00:00Z",
  spending: [
    { time: "2030-04-01T00:00:00Z", vm_hours: 0, cost: null },
    { time: now, vm_hours: 40, cost: 10 },
  ],
});

test("draws what was used, where that pace leads, and the budget", () => {
  const figure = spendingFigure(month("2030-04-11T00:00:00Z"), "vm_hours", 100, LIGHT);
  expect(traceNamed(figure, "Used")?.y).toEqual([0, 40]);
  expect(traceNamed(figure, "At this pace")?.y).toEqual([40, 120]);
  expect(traceNamed(figure, "Budget")).toMatchObject({
    x: [Date.UTC(2030, 3, 1), Date.UTC(2030, 4, 1)],
    y: [100, 100],
  });
  expect(figure.layout.yaxis?.range?.[1]).toBeGreaterThan(120);
});

test("draws no budget where there is none, and no pace on the first day", () => {
  const early = month("2030-04-01T06:00:00Z");
  expect(projectedTotal(early, "cost")).toBeNull();
  expect(spendingFigure(early, "cost", null, LIGHT).data.map(({ y }) => y)).toEqual([[0, 10]]);
});
