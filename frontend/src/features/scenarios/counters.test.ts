import { expect, test } from "vitest";

import { EMPTY_SIDE } from "@/shared/testing/examples";
import { counterRows } from "./counters";

test("counters are named in words, and those at zero or that repeat another are left out", () => {
  const side = (counters: Record<string, number>) => ({
    ...EMPTY_SIDE,
    counters,
    counts: { sent: 12_000, completed: 12_000, unsent: 0 },
  });
  const sides = {
    base: side({ upstream_cx_rx_bytes_total: 2e6 }),
    head: side({ "benchmark.http_5xx": 7, unheard_of: 1 }),
  };
  expect(
    counterRows(sides, ["base", "head"]).map(({ label, values }) => [label, ...values]),
  ).toEqual([
    ["Sent", "12,000", "12,000"],
    ["5xx replies", "0", "7"],
    ["Bytes received", "2 MB", "0 B"],
    ["unheard_of", "0", "1"],
  ]);
});
