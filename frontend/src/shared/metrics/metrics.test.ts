import { expect, test } from "vitest";

import examples from "@/shared/api/generated/metric-examples.json";
import { isBenchmarkScenario, metricNamed, sortMetrics, subjectOf } from "./metrics";

test("a benchmark's name may hold dots", () => {
  expect(metricNamed("BM_copy/min_time:0.5.time").label).toBe("time of BM_copy/min_time:0.5");
});

test("a tool's own metric says which way is better, and may state its unit", () => {
  expect(metricNamed("higher:fps")).toEqual({
    label: "fps",
    unit: "count",
    higherIsBetter: true,
    source: "benchmark",
  });
  expect(metricNamed("lower:p95 (ns)")).toMatchObject({ label: "p95", unit: "ns" });
  expect(sortMetrics(["a.higher:fps", "a.time"])).toEqual(["a.time", "a.higher:fps"]);
});

test("only a command has no metric of the whole scenario", () => {
  const measured = (head: Record<string, number>) => ({
    rounds: [{ valid: true, metrics: { head } }],
  });
  expect(isBenchmarkScenario(measured({ "a.time": 1 }))).toBe(true);
  expect(isBenchmarkScenario(measured({ p50: 1, "a.p50": 1 }))).toBe(false);
  expect(isBenchmarkScenario({ rounds: [] })).toBe(false);
});

test("a request's metric takes the plain one's unit, and comes after the whole scenario's", () => {
  expect(metricNamed("cart.p99")).toMatchObject({ label: "p99 latency of cart", unit: "ns" });
  const names = ["cart.mean", "rss", "cart.p50", "add.p99", "p50", "rss"];
  expect(sortMetrics(names)).toEqual(["p50", "rss", "add.p99", "cart.p50", "cart.mean"]);
});

test.each(examples)("$name is read as the backend reads it", (example) => {
  expect(subjectOf(example.name)).toBe(example.subject);
  expect(metricNamed(example.name)).toEqual(example.metric);
});
