import { expect, test } from "vitest";

import { commit } from "@/shared/testing/examples";
import { reproduceCommand } from "./reproduceCommand";

test("the command repeats the comparison, and quotes what a shell would read", () => {
  const [base, head] = [commit("a"), commit("b")];
  expect(reproduceCommand({ base: null, head, purpose: "main" })).toBe("tailwatch measure b");
  expect(reproduceCommand({ base, head, purpose: "whole_trials" }, ["it's $x", "it's $x"])).toBe(
    `tailwatch compare a b --scenario 'it'\\''s $x' --pairing sequential`,
  );
});
