import { expect, test } from "vitest";

import { pageToReturnTo } from "./address";

test("signing in returns to the page that was asked for", () => {
  expect(pageToReturnTo("/projects/shop?metric=p99")).toBe("/projects/shop?metric=p99");
});

test.each([null, "", "//a.invalid", "/\\a.invalid", "/\t/a.invalid", "https://a.invalid"])(
  "signing in does not follow %j",
  (next) => {
    expect(pageToReturnTo(next)).toBe("/");
  },
);
