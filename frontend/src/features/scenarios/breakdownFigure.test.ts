import { expect, test } from "vitest";

import type { Share } from "@/shared/api/types";
import { LIGHT } from "@/shared/charts/figure";
import { breakdownFigure, hotSpot } from "./breakdownFigure";

function share(name: string, p50_ns: number, p99_ns: number, requests = 5000): Share {
  const distribution = { requests, quantiles: [0.5, 0.99], latencies_ns: [p50_ns, p99_ns] };
  return { name, sent: requests, succeeded: requests, unsent: 0, p50_ns, p99_ns, distribution };
}

const USUAL = [share("a", 100, 200), share("b", 100, 220)];

test("a share that is much slower than the others is a hot spot", () => {
  expect(hotSpot([...USUAL, share("c", 300, 400)])).toEqual({
    name: "c",
    percentile: "p50",
    ratio: 3,
  });
  expect(hotSpot([...USUAL, share("c", 100, 840)])).toEqual({
    name: "c",
    percentile: "p99",
    ratio: 4,
  });
});

test("a small difference, a lone share and a tail of few requests are none", () => {
  expect(hotSpot([...USUAL, share("c", 120, 260)])).toBeNull();
  expect(hotSpot([share("c", 300, 400)])).toBeNull();
  expect(hotSpot([...USUAL, share("c", 100, 840, 200)])).toBeNull();
});

test("draws each share, and sets the hot spot apart without colour", () => {
  const { data } = breakdownFigure([...USUAL, share("c", 300, 400)], LIGHT);
  expect(data.map(({ name, y, line }) => [name, y, line?.dash])).toEqual([
    ["a", [100, 200], "dot"],
    ["b", [100, 220], "dash"],
    ["c", [300, 400], undefined],
  ]);
});

test("among many, names only the hot spot", () => {
  const many = Array.from({ length: 8 }, (_, index) =>
    share(`w${index}`, index === 3 ? 900 : 100, 1000),
  );
  const named = breakdownFigure(many, LIGHT).data.filter(({ showlegend }) => showlegend);
  expect(named.map(({ name }) => name)).toEqual(["w3"]);
});
