import { expect, test } from "vitest";

import { formatAge, formatTime } from "./time";
import { formatChange, formatInterval, formatValue } from "./units";

test.each([
  [37_000, "ns", "37 µs"],
  [1_204_000, "ns", "1.2 ms"],
  [999_700, "ns", "1 ms"],
  [0, "ns", "0 ns"],
  [15_000, "1/s", "15k req/s"],
  [12_340_000, "bytes", "12.3 MB"],
  [12_340_000, "bytes/s", "12.3 MB/s"],
  [0.00125, "fraction", "0.125%"],
  [null, "count", "none"],
] as const)("%s %s reads %s", (value, unit, text) => {
  expect(formatValue(value, unit)).toBe(text);
});

test.each([
  [0.083, "ns", "+8.3%"],
  [-0.25, "1/s", "−25.0%"],
  [12.5, "ns", "+1,250%"],
  [-0.0001, "ns", "0.0%"],
  [0.02, "fraction", "+2.0 points"],
] as const)("a change of %s in %s reads %s", (change, unit, text) => {
  expect(formatChange(change, unit)).toBe(text);
});

test("an interval may be open at either end", () => {
  expect(formatInterval(0, 2, String)).toBe("0 to 2");
  expect(formatInterval(0, null, String)).toBe("at least 0");
  expect(formatInterval(null, 2, String)).toBe("at most 2");
  expect(formatInterval(null, null, String)).toBe("no interval");
});

test("recent times are relative, and old or future ones are dates", () => {
  const time = "2026-01-02T03:00:00Z";
  const after = (minutes: number) => formatAge(time, Date.parse(time) + minutes * 60_000);
  expect([0, 5, 130].map(after)).toEqual(["just now", "5 minutes ago", "2 hours ago"]);
  expect([-90, 20_000].map(after)).toEqual([formatTime(time), formatTime(time)]);
});
