import catalogue from "@/shared/api/generated/metrics.json";
import type { ScenarioRounds, Unit } from "@/shared/api/types";
import { unique } from "@/shared/format";

export interface Metric {
  label: string;
  unit: Unit;
  higherIsBetter: boolean;
}

const METRICS = new Map(Object.entries(catalogue as Record<string, Metric>));

const TOLD_BY_THE_TARGET = /^(higher:)?((time_|bytes_)?per_request|average|gauge|total_time)/;

/** `checkout.p99` is the p99 of the load, request or benchmark `checkout`. */
export function subjectOf(name: string): string {
  return name.slice(0, Math.max(0, name.lastIndexOf(".")));
}

export function plainOf(name: string): string {
  return name.slice(name.lastIndexOf(".") + 1);
}

/** `higher:ops/sec` is a number that only its tool understands, and which way is better. */
function plainMetric(plain: string): Metric | undefined {
  const [, better, label, unit = "count"] =
    /^(lower|higher):(.+?)(?: \((ns|bytes)\))?$/.exec(plain) ?? [];
  if (!label) return METRICS.get(plain);
  return { label, unit: unit as Unit, higherIsBetter: better === "higher" };
}

/** `startup.growth` is the exponent with which `startup` grows along a sweep. */
export function grownMetric(name: string): string | undefined {
  return plainOf(name) === "growth" ? subjectOf(name) : undefined;
}

export function metricNamed(name: string): Metric {
  const grown = grownMetric(name);
  if (grown) {
    const { label, higherIsBetter } = metricNamed(grown);
    return { label: `growth of ${label}`, unit: "exponent", higherIsBetter };
  }
  const subject = subjectOf(name);
  const metric = plainMetric(plainOf(name));
  if (!metric) return { label: name, unit: "count", higherIsBetter: false };
  return subject ? { ...metric, label: `${metric.label} of ${subject}` } : metric;
}

/** Each once: the whole scenario's first, and then each subject's. */
export function sortMetrics(names: string[]): string[] {
  const plain = [...METRICS.keys()];
  const rank = (name: string) => [...plain, plainOf(name)].indexOf(plainOf(name));
  return unique(names).sort(
    (a, b) => subjectOf(a).localeCompare(subjectOf(b)) || rank(a) - rank(b),
  );
}

/** A load always has metrics of the whole scenario. A command has only its benchmarks'. */
export function isBenchmarkScenario({ rounds }: Pick<ScenarioRounds, "rounds">): boolean {
  const head = rounds.at(-1)?.metrics.head;
  return head !== undefined && Object.keys(head).every(subjectOf);
}

/** What these metrics, each with a subject, are of. */
export function summaryOfParts(parts: { metric: string }[]): string {
  const told = parts.filter(({ metric }) => TOLD_BY_THE_TARGET.test(plainOf(metric))).length;
  if (told === parts.length) return "The target's own figures";
  return `For each load and request${told ? ", and the target's own figures" : ""}`;
}

export function metricKey(each: { scenario: string; metric: string }): string {
  return `${each.scenario}/${each.metric}`;
}

export function metricTitle(each: { scenario: string; metric: string }): string {
  return `${metricNamed(each.metric).label} in ${each.scenario}`;
}
