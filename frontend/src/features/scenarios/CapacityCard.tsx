import type { CapacitySearch, ScenarioDetails } from "@/shared/api/types";
import { useUrlChoice } from "@/shared/browser/url";
import { Chart } from "@/shared/charts/Chart";
import { formatValue, passingFirst, SIDE_LABELS, type SideNames, sidesWith } from "@/shared/format";
import { metricNamed } from "@/shared/metrics";
import { Card, Disclosure, Facts, Notice, Row, SegmentedControl, Table } from "@/shared/ui";
import { capacityFigure, medianSearch, type Percentile } from "./capacityFigure";

const PERCENTILES: Percentile[] = ["p99", "p50"];
const CAVEATS: Record<CapacitySearch["limited_by"], string> = {
  target: "",
  generator:
    "The generator gave out first, so the target can do more. Give the load more workers or hosts.",
  ceiling: "The search reached the highest rate that the spec allows, so the target may do more.",
  steps: "The search ran out of steps before it had settled.",
};

export function CapacityCard({ details, names }: { details: ScenarioDetails; names: SideNames }) {
  const { sides, capacity_limits: limits } = details;
  const offered = passingFirst(PERCENTILES, (percentile) => percentile in limits);
  const [percentile = "p99", choose] = useUrlChoice("curve", offered);
  const searches = sidesWith(sides, (side) => medianSearch(side.capacity));
  const limit = limits[percentile];
  if (!searches.length) return null;
  const rules = Object.entries(limits).map(([name, most]) => {
    const { label, unit } = metricNamed(name);
    return `${label} under ${formatValue(most, unit)}`;
  });
  const every = Object.values(sides).flatMap((side) => side.capacity);
  const caveats = new Set(every.map((search) => CAVEATS[search.limited_by]).filter(Boolean));
  const found = searches.map(
    ([side, { rps }]) => [SIDE_LABELS[side], formatValue(rps, "1/s")] as const,
  );
  return (
    <Card
      title="Capacity"
      note={`The highest rate with ${rules.join(" and ")}, in each side's median round. Hollow marks missed that.`}
      controls={
        <SegmentedControl
          label="Percentile"
          value={percentile}
          options={offered}
          onChange={choose}
        />
      }
    >
      <Facts facts={Object.fromEntries(found)} />
      {[...caveats].map((caveat) => (
        <Notice key={caveat} tone="warn">
          {caveat}
        </Notice>
      ))}
      <Chart
        draw={(palette) => capacityFigure(searches, percentile, limit, names, palette)}
        label={`${percentile} latency against the rate`}
      />
      <Disclosure name="steps" summary="Steps as a table">
        {() => (
          <Table label="Steps" columns={["Side", "Asked", "Got", "p50", "p99", "Errors", "Limits"]}>
            {searches.flatMap(([side, { steps }]) =>
              steps.map((step, index) => (
                <Row key={`${side} ${index}`} header={SIDE_LABELS[side]}>
                  <td>{formatValue(step.rps, "1/s")}</td>
                  <td>{formatValue(step.achieved, "1/s")}</td>
                  <td>{formatValue(step.p50_ns, "ns")}</td>
                  <td>{formatValue(step.p99_ns, "ns")}</td>
                  <td>{formatValue(step.error_rate, "fraction")}</td>
                  <td>{step.met ? "met" : "missed"}</td>
                </Row>
              )),
            )}
          </Table>
        )}
      </Disclosure>
    </Card>
  );
}
