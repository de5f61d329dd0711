import type { ComparisonResult, MetricChange, MetricValue } from "../api/types";
import { intervalText, keyOf, metricNamed, ruleText, valuesText } from "../format/metrics";
import { formatChange, formatInterval, formatValue } from "../format/units";
import { VerdictBadge } from "./badges";
import { Disclosure } from "./controls";
import { IntervalBar } from "./IntervalBar";
import { Card, Table } from "./layout";

// A suite of benchmarks would bury the few that moved.
const UNCHANGED_SHOWN = 12;

function MetricName({ of }: { of: { metric: string; scenario: string } }) {
  return (
    <>
      {metricNamed(of.metric).label} <span className="muted">in {of.scenario}</span>
    </>
  );
}

interface WatchedProps {
  metrics: MetricChange[];
  wholeTrials?: MetricChange[];
}

export function WatchedCard({ result: { base, metrics } }: { result: ComparisonResult }) {
  if (!metrics.length) return null;
  const note =
    "A metric regresses when its whole 95% interval lies beyond the shaded threshold, or when it breaks a limit.";
  const unchanged = metrics.filter(({ verdict }) => verdict === "unchanged");
  const folded = unchanged.length > UNCHANGED_SHOWN ? unchanged : [];
  return (
    <Card title="Watched metrics" note={base && note}>
      <WatchedMetrics metrics={metrics.filter((each) => !folded.includes(each))} />
      {folded.length > 0 && (
        <Disclosure name="unchanged" summary={`${folded.length} unchanged`}>
          {() => <WatchedMetrics metrics={folded} />}
        </Disclosure>
      )}
    </Card>
  );
}

export function WatchedMetrics({ metrics, wholeTrials = [] }: WatchedProps) {
  return (
    <ul className="list">
      {metrics.map((each) => {
        const whole = wholeTrials.find((other) => keyOf(other) === keyOf(each));
        return (
          <li key={keyOf(each)} className="watched">
            <div>
              <strong>
                <MetricName of={each} />
              </strong>
              <p className="muted small">{valuesText(each)}</p>
            </div>
            <div>
              {each.change != null && (
                <>
                  <strong>{formatChange(each.change, each.unit)}</strong>
                  <p className="muted small">{intervalText(each)}</p>
                </>
              )}
            </div>
            <IntervalBar metric={each} />
            <div className="outcome">
              <VerdictBadge verdict={each.verdict} suspect={each.suspect} />
              <p className="muted small">{ruleText(each)}</p>
            </div>
            {each.note && <p className="whole-row small">{each.note}</p>}
            {whole && (
              <p className="whole-row muted small">In whole trials: {estimateText(whole)}</p>
            )}
          </li>
        );
      })}
    </ul>
  );
}

export function estimateText(metric: MetricChange): string {
  return `${formatChange(metric.change, metric.unit)} (${intervalText(metric)})`;
}

export function UnwatchedMetrics({ metrics }: { metrics: MetricChange[] }) {
  const several = new Set(metrics.map(({ scenario }) => scenario)).size > 1;
  return (
    <Table label="Unwatched metrics" columns={["Metric", "Base", "Head", "Change", "95% interval"]}>
      {metrics.map((each) => (
        <tr key={keyOf(each)}>
          <th scope="row" className="wraps">
            {several ? <MetricName of={each} /> : metricNamed(each.metric).label}
          </th>
          <td>{formatValue(each.base, each.unit)}</td>
          <td>{formatValue(each.head, each.unit)}</td>
          <td>{formatChange(each.change, each.unit)}</td>
          <td className="muted">{intervalText(each)}</td>
        </tr>
      ))}
    </Table>
  );
}

export function MeasuredValues({ values }: { values: MetricValue[] }) {
  return (
    <Table label="Measured values" columns={["Metric", "Median trial", "95% interval"]}>
      {values.map((each) => (
        <tr key={keyOf(each)}>
          <th scope="row" className="wraps">
            <MetricName of={each} />
          </th>
          <td>{formatValue(each.value, each.unit)}</td>
          <td className="muted">
            {formatInterval(each.low, each.high, (bound) => formatValue(bound, each.unit))}
          </td>
        </tr>
      ))}
    </Table>
  );
}
