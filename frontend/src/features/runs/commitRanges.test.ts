import { expect, test } from "vitest";

import { commitRanges } from "./commitRanges";

const step = (base_depth: number | null, head_depth: number) => ({ base_depth, head_depth });

test("each step spans its commits within the whole range", () => {
  expect(commitRanges([step(100, 108), step(100, 104), step(105, 106)])).toEqual([
    { from: 0, to: 100, commits: 8 },
    { from: 0, to: 50, commits: 4 },
    { from: 62.5, to: 75, commits: 1 },
  ]);
});

test("a measurement spans none", () => {
  expect(commitRanges([step(null, 3)])).toEqual([{ from: 0, to: 0, commits: 0 }]);
});
