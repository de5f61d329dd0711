import { useMemo } from "react";

import { useChoice, useId } from "../address";
import { isActive, useComparison, useRun, useTrials } from "../api/queries";
import type { Comparison, ComparisonResult, ScenarioTrials } from "../api/types";
import { Badge, VerdictBadge } from "../components/badges";
import { Command, Select } from "../components/controls";
import { DistributionChart } from "../components/DistributionChart";
import { HostsCard } from "../components/HostsCard";
import { Card, Facts, PageHeader } from "../components/layout";
import { MeasuredValues, UnwatchedMetrics, WatchedMetrics } from "../components/metrics";
import { LeaseFacts, Problems } from "../components/results";
import { RoundsCard } from "../components/RoundsCard";
import { Loaded, Notice } from "../components/states";
import { CommitLine } from "../components/text";
import { commandFor } from "../format/command";
import { PAIRINGS } from "../format/metrics";
import { counted, formatSeconds, shortSha } from "../format/units";

export function ComparisonPage() {
  return (
    <Loaded query={useComparison(useId())} page>
      {(comparison) => <Report comparison={comparison} />}
    </Loaded>
  );
}

function Report({ comparison }: { comparison: Comparison }) {
  const { id, base, head, result, lease } = comparison;
  const run = useRun(comparison.run_id).data;
  const abandoned = !result && run !== undefined && !isActive(run) && run.state !== "finished";
  const live = !result && !abandoned;
  const trials = useTrials(id, live);
  const progress = run && isActive(run) && run.progress;
  return (
    <>
      <PageHeader
        name={`Comparison ${id}`}
        project={comparison.project}
        runId={comparison.run_id}
        heading={
          result ? comparison.summary : live ? "Measuring…" : "The run failed before a verdict."
        }
        badge={
          live ? (
            <Badge tone="live">measuring</Badge>
          ) : (
            <VerdictBadge verdict={abandoned ? "failed" : comparison.verdict} />
          )
        }
      >
        {live && progress}
      </PageHeader>
      <Facts
        facts={{ Head: <CommitLine commit={head} />, Base: base && <CommitLine commit={base} /> }}
      />
      {comparison.purpose === "noise_check" && (
        <Notice tone="warn">
          Both sides are the same build. This shows how small a change the lease can resolve.
        </Notice>
      )}
      <Problems result={abandoned ? run.result : result} />
      {result && result.metrics.length > 0 && (
        <Card
          title="Watched metrics"
          note={
            base &&
            "A metric regresses when its whole 95% interval lies beyond the shaded threshold, or when it breaks a limit."
          }
        >
          <WatchedMetrics metrics={result.metrics} />
        </Card>
      )}
      <Loaded query={trials}>{(all) => <Charts comparison={comparison} all={all} />}</Loaded>
      <div className="columns ragged">
        {result && <OtherMetrics result={result} />}
        <div className="stack">
          {result && result.scenarios.length > 0 && <Scenarios result={result} />}
          {lease && (
            <Card title="Lease">
              <LeaseFacts lease={lease} />
            </Card>
          )}
          <Card title="Reproduce it" note="In a checkout of the repository, with no server.">
            <Command text={commandFor(comparison)} />
          </Card>
        </div>
      </div>
    </>
  );
}

function Charts({ comparison, all }: { comparison: Comparison; all: ScenarioTrials[] }) {
  const { base, head, result, verdict } = comparison;
  const metrics = result?.metrics ?? [];
  const deciding = metrics.filter((each) => each.verdict === verdict);
  const decides = ({ scenario }: ScenarioTrials) => deciding.some((m) => m.scenario === scenario);
  const offered = all.toSorted((a, b) => Number(decides(b)) - Number(decides(a)));
  const [trials, choose] = useChoice("scenario", offered, ({ scenario }) => scenario);
  const names = useMemo(
    () => ({ base: `Base, ${shortSha(base?.sha ?? "")}`, head: `Head, ${shortSha(head.sha)}` }),
    [base, head],
  );
  if (!trials) return null;
  const watched = [...deciding, ...metrics].filter(({ scenario }) => scenario === trials.scenario);
  return (
    <>
      <div className="columns">
        <Card
          title={`Latency in ${trials.scenario}`}
          note={`Every request of ${counted(trials.rounds.length, "round")}, on log axes.`}
          controls={
            <Select
              label="Scenario"
              value={trials.scenario}
              options={all.map(({ scenario }) => [scenario, scenario])}
              onChange={choose}
            />
          }
        >
          <DistributionChart trials={trials} names={names} />
        </Card>
        <RoundsCard trials={trials} names={names} watched={watched.map(({ metric }) => metric)} />
      </div>
      <HostsCard trials={trials} />
    </>
  );
}

function OtherMetrics({ result: { base, unwatched, values } }: { result: ComparisonResult }) {
  if (base && unwatched.length) {
    return (
      <Card
        title="Unwatched metrics"
        note="Estimates with no verdict. Among this many, an interval may miss zero by chance."
      >
        <UnwatchedMetrics metrics={unwatched} />
      </Card>
    );
  }
  if (!values.length) return null;
  return (
    <Card title="As measured">
      <MeasuredValues values={values} />
    </Card>
  );
}

function Scenarios({ result }: { result: ComparisonResult }) {
  const facts = result.scenarios.map(({ name, pairing, pairing_reason, rounds, seconds }) => {
    const length = `${counted(rounds, "round")} in ${formatSeconds(seconds)}`;
    const reason = pairing_reason
      ? `since ${pairing_reason}`
      : pairing === "sliced"
        ? "where the load swings between the sides every few milliseconds"
        : "one side after the other";
    return [name, result.base ? `${length}. Paired as ${PAIRINGS[pairing]}, ${reason}.` : length];
  });
  return (
    <Card title={result.base ? "Pairing" : "Scenarios"}>
      <Facts facts={Object.fromEntries(facts) as Record<string, string>} />
    </Card>
  );
}
