import { useMemo } from "react";
import { Link } from "react-router";

import { useChoice, useId } from "../address";
import { useFinding, useTrend, useTrials } from "../api/queries";
import type { Finding, MetricChange } from "../api/types";
import { around } from "../charts/trend";
import { FindingBadge } from "../components/badges";
import { Command, Select } from "../components/controls";
import { DeliveryList } from "../components/Deliveries";
import { DistributionChart } from "../components/DistributionChart";
import { FindingAnswers } from "../components/FindingAnswers";
import { Card, PageHeader } from "../components/layout";
import { WatchedMetrics } from "../components/metrics";
import { Empty, Loaded } from "../components/states";
import { Age, CommitLine } from "../components/text";
import { TrendChart } from "../components/TrendChart";
import { TriageCard } from "../components/Triage";
import { commandFor } from "../format/command";
import { headline, keyOf, metricNamed } from "../format/metrics";
import { counted, shortSha } from "../format/units";

const TREND_POINTS = 1000;
const NEIGHBOURS = 30;

export function FindingPage() {
  return (
    <Loaded query={useFinding(useId())} page>
      {(finding) => <Evidence finding={finding} />}
    </Loaded>
  );
}

function Evidence({ finding }: { finding: Finding }) {
  const { metrics, whole_trials } = finding.culprit;
  const [metric, choose] = useChoice("metric", metrics, keyOf);
  if (!metric) return <Empty>{finding.summary}</Empty>;
  const command = commandFor(
    { base: finding.last_good, head: finding.commit, purpose: "main" },
    metrics.map(({ scenario }) => scenario),
  );
  return (
    <>
      <PageHeader
        name={`Finding ${finding.id}`}
        project={finding.project}
        heading={headline(metric)}
        badge={<FindingBadge state={finding.state} />}
      >
        Found <Age time={finding.created_at} />
        {finding.branch && ` on ${finding.branch}`}.{" "}
        {!finding.on_branch && "Its commit has since left the branch. "}
        {finding.assignee && `Assigned to ${finding.assignee}. `}
        {finding.link && (
          <>
            Tracked at{" "}
            <a href={finding.link} rel="noreferrer">
              {finding.link}
            </a>
            .{" "}
          </>
        )}
        {finding.fixed_by && (
          <>
            Fixed as of <CommitLine commit={finding.fixed_by} />.{" "}
          </>
        )}
        See <Link to={`/comparisons/${finding.comparison_id}`}>the full comparison</Link> or{" "}
        <Link to={`/runs/${finding.run_id}`}>the run that found it</Link>.
      </PageHeader>
      <FindingAnswers finding={finding} metric={metric} />
      {metrics.length > 1 && (
        <Card
          title={`${metrics.length} metrics regressed`}
          controls={
            <Select
              label="Metric to show"
              value={keyOf(metric)}
              options={metrics.map((m) => [
                keyOf(m),
                `${metricNamed(m.metric).label} in ${m.scenario}`,
              ])}
              onChange={choose}
            />
          }
        >
          <WatchedMetrics metrics={metrics} wholeTrials={whole_trials} />
        </Card>
      )}
      <div className="columns">
        <Trend finding={finding} metric={metric} />
        <Latencies finding={finding} scenario={metric.scenario} />
      </div>
      <div className="columns ragged">
        {finding.history && <TriageCard finding={finding} history={finding.history} />}
        <div className="stack">
          <Card title="Reproduce it" note="In a checkout of the repository, with no server.">
            <Command text={command} />
          </Card>
          {finding.deliveries && (
            <Card title="Deliveries">
              {finding.deliveries.length ? (
                <DeliveryList project={finding.project} deliveries={finding.deliveries} />
              ) : (
                <Empty>Nobody was told: no channel takes it, or a backfill found it.</Empty>
              )}
            </Card>
          )}
        </div>
      </div>
    </>
  );
}

function Trend({
  finding,
  metric: { scenario, metric },
}: {
  finding: Finding;
  metric: MetricChange;
}) {
  const trend = useTrend(finding.project, { scenario, metric, limit: TREND_POINTS }, false);
  const findings = useMemo(() => [finding], [finding]);
  const all = trend.data?.points;
  const near = useMemo(() => all && around(all, finding.commit.sha, NEIGHBOURS), [all, finding]);
  const query = new URLSearchParams({ scenario, metric }).toString();
  return (
    <Card
      title="Trend"
      note={
        all && !near
          ? "The commit has no point among the newest ones, so it is not marked."
          : `${metricNamed(metric).label} along the branch. Click a point to open its comparison.`
      }
      controls={
        <Link className="small" to={`/projects/${finding.project}?${query}`}>
          All trends
        </Link>
      }
    >
      <Loaded query={trend}>
        {(data) => (
          <TrendChart {...data} points={near ?? data.points} findings={findings} view="both" />
        )}
      </Loaded>
    </Card>
  );
}

function Latencies({ finding, scenario }: { finding: Finding; scenario: string }) {
  const query = useTrials(finding.comparison_id, false);
  const [good, bad] = [shortSha(finding.last_good.sha), shortSha(finding.commit.sha)];
  const names = useMemo(() => ({ base: `Before, ${good}`, head: `After, ${bad}` }), [good, bad]);
  const trials = query.data?.find((each) => each.scenario === scenario);
  return (
    <Card
      title="Latency distribution"
      note={trials && `Every request of ${counted(trials.rounds.length, "round")}, on log axes.`}
    >
      <Loaded query={query}>
        {() =>
          trials ? (
            <DistributionChart trials={trials} names={names} />
          ) : (
            <Empty>This scenario was measured in an earlier comparison.</Empty>
          )
        }
      </Loaded>
    </Card>
  );
}
