import { expect, test } from "vitest";

import { costText, runKindText } from "./text";

test("a run's cost is shown only when known, and a small one is not rounded to nothing", () => {
  expect(costText({ cost: 1234.5, vm_hours: 0.5 })).toBe("1,234.50, for 0.50 VM hours");
  expect(costText({ cost: 0.00123, vm_hours: 0.034 })).toBe("0.0012, for 0.034 VM hours");
  expect(costText({ cost: null, vm_hours: 2 })).toBe("2.00 VM hours");
  expect(costText({ cost: null, vm_hours: 0 })).toBe("");
});

test("any kind of run is named in words", () => {
  const kinds = ["comparison", "second_fleet", "not_heard_of"];
  expect(kinds.map(runKindText)).toEqual(["Comparison", "Second fleet", "Not heard of"]);
});
