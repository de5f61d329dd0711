import { expect, test } from "vitest";

import { formatSelection, parseSelection, toggleCommit } from "./selection";

const a = { depth: 1, sha: "aaaaaaa" };
const b = { depth: 2, sha: "bbbbbbb" };
const c = { depth: 3, sha: "ccccccc" };

test("picks survive the address, and mangled ones are dropped", () => {
  expect(parseSelection(formatSelection([b, a]))).toEqual([b, a]);
  expect(parseSelection("1-aaaaaaa,2-$(x),main")).toEqual([a]);
  expect(parseSelection(null)).toEqual([]);
});

test("a second press lets go, and a third pick replaces the first", () => {
  expect(toggleCommit([a, b], a)).toEqual([b]);
  expect(toggleCommit([a, b], c)).toEqual([b, c]);
});
