import { expect, test } from "vitest";

import { changedQuery, parseWholeNumber, safeReturnPath } from "./url";

test("signing in returns to the page that was asked for", () => {
  expect(safeReturnPath("/projects/shop?metric=p99")).toBe("/projects/shop?metric=p99");
});

test.each([null, "", "//a.invalid", "/\\a.invalid", "/\t/a.invalid", "https://a.invalid"])(
  "signing in does not follow %j",
  (next) => {
    expect(safeReturnPath(next)).toBe("/");
  },
);

test("a change of view sets some keys, removes others and keeps the rest", () => {
  expect(changedQuery("a=1&b=2&c=3", { a: "x y&z", b: null, d: 0 })).toBe("a=x+y%26z&c=3&d=0");
});

test("a mangled number in an address counts as none", () => {
  const none = undefined;
  expect(["12", "-1", "1e3", "", null].map(parseWholeNumber)).toEqual([12, none, none, none, none]);
});
