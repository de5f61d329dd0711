import { useMemo } from "react";
import { Link } from "react-router";

import { trendsAddress, useChoice, useId } from "../address";
import { useTrials } from "../api/comparisons";
import { useFinding } from "../api/findings";
import { useProfiles } from "../api/profiles";
import { mayChange, useProject } from "../api/projects";
import { useRun } from "../api/runs";
import { useTrendChart } from "../api/trends";
import type { Finding, MetricChange, Project } from "../api/types";
import { usePlotly } from "../charts/Chart";
import { FindingBadge } from "../components/badges";
import { ComparisonPath, stepsOf } from "../components/ComparisonPath";
import { Select } from "../components/controls";
import { DeliveryList } from "../components/Deliveries";
import { DistributionChart } from "../components/DistributionChart";
import { FindingAnswers } from "../components/FindingAnswers";
import { Card, PageHeader } from "../components/layout";
import { WatchedMetrics } from "../components/metrics";
import { WhyCard } from "../components/ProfileFindings";
import { ReproduceCard } from "../components/results";
import { RoundsCard } from "../components/RoundsCard";
import { Empty, Loaded } from "../components/states";
import { SweepOf } from "../components/SweepCard";
import { Age, CommitLine } from "../components/text";
import { TrendChart } from "../components/TrendChart";
import { QuickTriage, TriageCard } from "../components/Triage";
import { commandFor } from "../format/command";
import { headline, isOfCommand, keyOf, metricNamed, titleOf } from "../format/metrics";
import { counted, shortSha } from "../format/units";

const NEIGHBOURS = 60;

export function FindingPage() {
  usePlotly();
  return (
    <Loaded query={useFinding(useId())} page>
      {(finding) => <Evidence finding={finding} />}
    </Loaded>
  );
}

function Evidence({ finding }: { finding: Finding }) {
  const { metrics, whole_trials } = finding.culprit;
  const [metric, choose] = useChoice("metric", metrics, keyOf);
  const project = useProject(finding.project);
  if (!metric) return <Empty>{finding.summary}</Empty>;
  const command = commandFor(
    {
      base: finding.culprit.unpaired ? null : finding.last_good,
      head: finding.commit,
      purpose: "main",
    },
    metrics.map(({ scenario }) => scenario),
  );
  return (
    <>
      <PageHeader
        name={`Finding ${finding.id}`}
        project={finding.project}
        heading={(finding.unconfirmed ? "Unconfirmed: " : "") + headline(metric)}
        badge={<FindingBadge state={finding.state} />}
        actions={project.data && mayChange(project.data) && <QuickTriage finding={finding} />}
      >
        <Story finding={finding} />
      </PageHeader>
      <FindingAnswers finding={finding} metric={metric} />
      {finding.comparison_id !== null && (
        <Why comparison={finding.comparison_id} scenario={metric.scenario} />
      )}
      {metrics.length > 1 && (
        <Card
          title={`${metrics.length} metrics regressed`}
          controls={
            <Select
              label="Metric to show"
              value={keyOf(metric)}
              options={metrics.map((each) => [keyOf(each), titleOf(each)])}
              onChange={choose}
            />
          }
        >
          <WatchedMetrics metrics={metrics} wholeTrials={whole_trials} />
        </Card>
      )}
      <div className={finding.tool ? "stack" : "columns"}>
        <Loaded query={project}>
          {(data) => <Trend project={data} {...{ finding, metric }} />}
        </Loaded>
        {finding.comparison_id !== null &&
          (metric.along ? (
            <SweepOf comparison={finding.comparison_id} />
          ) : (
            <Latencies finding={finding} comparison={finding.comparison_id} of={metric} />
          ))}
      </div>
      {finding.comparison_id !== null && (
        <Path run={finding.run_id} comparison={finding.comparison_id} />
      )}
      <div className="columns ragged">
        {finding.history && <TriageCard finding={finding} history={finding.history} />}
        <div className="stack">
          {!finding.tool && <ReproduceCard project={finding.project} command={command} />}
          {finding.deliveries && (
            <Card title="Deliveries">
              {finding.deliveries.length ? (
                <DeliveryList project={finding.project} deliveries={finding.deliveries} />
              ) : (
                <Empty>
                  Nobody was told:{" "}
                  {finding.tool
                    ? "it was old or one of many when it was imported"
                    : "a backfill found it"}
                  , or no <Link to={`/projects/${finding.project}/settings/channels`}>channel</Link>{" "}
                  takes it.
                </Empty>
              )}
            </Card>
          )}
        </div>
      </div>
    </>
  );
}

function Why({ comparison, scenario }: { comparison: number; scenario: string }) {
  const profiles = useProfiles(comparison, false).data?.profiles;
  const profile = profiles?.find((each) => each.scenario === scenario);
  return profile && <WhyCard {...{ profile, comparison }} />;
}

function Story({ finding }: { finding: Finding }) {
  return (
    <>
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
      {finding.import_id === null ? (
        <>
          See <Link to={`/comparisons/${finding.comparison_id}`}>the full comparison</Link> or{" "}
          <Link to={`/runs/${finding.run_id}`}>the run that found it</Link>.
        </>
      ) : (
        <>
          See <Link to={`/imports/${finding.import_id}`}>the import that showed it</Link>.
        </>
      )}
    </>
  );
}

function Trend(props: { project: Project; finding: Finding; metric: MetricChange }) {
  const { project, finding } = props;
  const { scenario, metric } = props.metric;
  const view = { scenario, metric, tool: finding.tool || undefined, around: finding.depth };
  const trend = useTrendChart(project, { ...view, last: NEIGHBOURS });
  const elsewhere = finding.branch || !finding.on_branch;
  return (
    <Card
      title="Trend"
      note={
        elsewhere
          ? "Along the watched branch, which the commit is not on."
          : `${metricNamed(metric).label} around the commit. Click a point to open it.`
      }
      controls={
        <Link className="small" to={trendsAddress(project.name, view)}>
          Explore
        </Link>
      }
    >
      <Loaded query={trend}>{(data) => <TrendChart trend={data} view="both" />}</Loaded>
    </Card>
  );
}

function Latencies(props: { finding: Finding; comparison: number; of: MetricChange }) {
  const { finding, comparison } = props;
  const { scenario, metric } = props.of;
  const query = useTrials(comparison, false);
  const trials = query.data?.find((each) => each.scenario === scenario);
  const [good, bad] = [shortSha(finding.last_good.sha), shortSha(finding.commit.sha)];
  const names = useMemo(() => ({ base: `Before, ${good}`, head: `After, ${bad}` }), [good, bad]);
  if (trials && isOfCommand(trials)) {
    return <RoundsCard {...{ trials, names }} watched={[metric]} choice="benchmark" />;
  }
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

/** From the run that first saw it, through the repeat and the bisection. */
function Path(props: { run?: number | null; comparison: number }) {
  const query = useRun(props.run);
  const parent = useRun(query.data?.parent_id).data;
  return (
    <Card title="How it was found">
      <Loaded query={query}>
        {(run) => (
          <ComparisonPath
            evidence={props.comparison}
            steps={[...(parent ? stepsOf(parent) : []), ...stepsOf(run)].filter(
              ({ comparison }) => comparison.purpose !== "noise_check",
            )}
          />
        )}
      </Loaded>
    </Card>
  );
}
