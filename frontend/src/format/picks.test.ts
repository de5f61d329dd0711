import { expect, test } from "vitest";

import { picksIn, picksText, toggled } from "./picks";

const a = { depth: 1, sha: "aaaaaaa" };
const b = { depth: 2, sha: "bbbbbbb" };
const c = { depth: 3, sha: "ccccccc" };

test("picks survive the address, and mangled ones are dropped", () => {
  expect(picksIn(picksText([b, a]))).toEqual([b, a]);
  expect(picksIn("1-aaaaaaa,2-$(x),main")).toEqual([a]);
  expect(picksIn(null)).toEqual([]);
});

test("a second press lets go, and a third pick replaces the first", () => {
  expect(toggled([a, b], a)).toEqual([b]);
  expect(toggled([a, b], c)).toEqual([b, c]);
});
