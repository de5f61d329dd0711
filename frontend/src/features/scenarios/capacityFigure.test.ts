import { expect, test } from "vitest";

import type { CapacitySearch } from "@/shared/api/types";
import { LIGHT } from "@/shared/charts/figure";
import { NAMES, traceNamed } from "@/shared/testing/examples";
import { capacityFigure, medianSearch } from "./capacityFigure";

function search(rps: number, round = 1): CapacitySearch {
  const step = (at: number, p99_ns: number | null, met: boolean) => ({
    ...{ rps: at, achieved: at, p50_ns: 1e5, p99_ns, error_rate: 0, met },
  });
  const steps = [step(rps, 1e6, true), step(2 * rps, 9e7, false), step(4 * rps, null, false)];
  return { rps, round, limited_by: "target", steps };
}

test("the search that is shown found the median capacity", () => {
  expect(medianSearch([search(900, 1), search(100, 2), search(500, 3)])?.round).toBe(3);
  expect(medianSearch([])).toBeUndefined();
});

test("steps that missed are hollow, and the limit spans the chart", () => {
  const figure = capacityFigure([["head", search(500)]], "p99", 2e6, NAMES, LIGHT);

  expect(traceNamed(figure, "Head")).toMatchObject({
    x: [500, 1000, 2000],
    y: [1e6, 9e7, null],
    marker: { symbol: ["diamond", "diamond-open", "diamond-open"] },
  });
  const across = figure.layout.xaxis?.range;
  expect(traceNamed(figure, "Limit, 2 ms")).toMatchObject({ x: across, y: [2e6, 2e6] });
  expect(figure.layout.yaxis?.type).toBe("log");
});
