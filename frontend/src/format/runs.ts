import type { Comparison, RunBrief } from "../api/types";

export const RUN_KINDS: Record<RunBrief["kind"], string> = {
  comparison: "Comparison",
  measurement: "Measurement",
  confirmation: "Confirmation",
  bisection: "Bisection",
  recheck: "Recheck",
};

export const TRIGGERS: Record<RunBrief["trigger"], string> = {
  push: "a push",
  manual: "a request",
  baseline: "the baseline check",
  follow_up: "an earlier run",
};

export const PURPOSES: Record<Comparison["purpose"], string> = {
  main: "Main comparison",
  probe: "Bisection step",
  whole_trials: "Size in whole trials",
  noise_check: "Identical builds",
};
