import { expect, test } from "vitest";

import { inOrder, isOfCommand, metricNamed } from "./metrics";

test("a benchmark's name may hold dots", () => {
  expect(metricNamed("BM_copy/min_time:0.5.time").label).toBe("time of BM_copy/min_time:0.5");
});

test("a tool's own metric says which way is better, and may state its unit", () => {
  expect(metricNamed("higher:fps")).toEqual({ label: "fps", unit: "count", higherIsBetter: true });
  expect(metricNamed("lower:p95 (ns)")).toMatchObject({ label: "p95", unit: "ns" });
  expect(inOrder(["a.higher:fps", "a.time"])).toEqual(["a.time", "a.higher:fps"]);
});

test("only a command has no metric of the whole scenario", () => {
  const measured = (head: Record<string, number>) => ({
    rounds: [{ valid: true, metrics: { head } }],
  });
  expect(isOfCommand(measured({ "a.time": 1 }))).toBe(true);
  expect(isOfCommand(measured({ p50: 1, "a.p50": 1 }))).toBe(false);
  expect(isOfCommand({ rounds: [] })).toBe(false);
});
