import type { ReactNode } from "react";

import { useChoice, useId, withChanges } from "../address";
import { useComparison, useDetails, useTrials } from "../api/comparisons";
import { isActive, useRun } from "../api/runs";
import type { Comparison, ComparisonResult, ScenarioTrials } from "../api/types";
import { usePlotly } from "../charts/Chart";
import { SIDES } from "../charts/figure";
import { Badge, VerdictBadge } from "../components/badges";
import { CapacityCard } from "../components/CapacityCard";
import { Disclosure, Downloads, Select } from "../components/controls";
import { CountersCard, ValidityCard } from "../components/Details";
import { DistributionChart } from "../components/DistributionChart";
import { IdleCard } from "../components/IdleCard";
import { Card, PageHeader } from "../components/layout";
import { MeasuredValues, UnwatchedMetrics, WatchedCard } from "../components/metrics";
import { ProfileCard } from "../components/ProfileCard";
import {
  LeaseFacts,
  Problems,
  ReproduceCard,
  SideFacts,
  useSideNames,
} from "../components/results";
import { RoundsCard } from "../components/RoundsCard";
import { SharesCard } from "../components/SharesCard";
import { Empty, Loaded, Notice } from "../components/states";
import { SubjectsCard } from "../components/SubjectsCard";
import { SweepCard } from "../components/SweepCard";
import { TimelineCard } from "../components/TimelineCard";
import { TracesCard } from "../components/TracesCard";
import { commandFor } from "../format/command";
import { isOfCommand, PAIRINGS, subjectOf, summaryOfParts } from "../format/metrics";
import { counted, formatSeconds, formatValue } from "../format/units";

const BENCHMARK_ROWS_SHOWN = 20;

export function ComparisonPage() {
  usePlotly();
  return (
    <Loaded query={useComparison(useId())} page>
      {(comparison) => <Report comparison={comparison} />}
    </Loaded>
  );
}

function Report({ comparison }: { comparison: Comparison }) {
  const { id, base, result, lease, verdict } = comparison;
  const run = useRun(comparison.run_id).data;
  const abandoned = !result && run !== undefined && !isActive(run) && run.state !== "finished";
  const live = !result && !abandoned;
  const query = useTrials(id, live);
  const all = query.data ?? [];
  const deciding = result?.metrics.filter((each) => each.verdict === verdict) ?? [];
  const decides = ({ scenario }: ScenarioTrials) => deciding.some((m) => m.scenario === scenario);
  const offered = all.toSorted((a, b) => Number(decides(b)) - Number(decides(a)));
  const [trials, choose] = useChoice("scenario", offered, ({ scenario }) => scenario);
  const watched = [...deciding, ...(result?.metrics ?? [])]
    .filter(({ scenario }) => scenario === trials?.scenario)
    .map(({ metric }) => metric);
  return (
    <>
      <PageHeader
        name={`${base ? "Comparison" : "Measurement"} ${id}`}
        project={comparison.project}
        runId={comparison.run_id}
        heading={
          result ? comparison.summary : live ? "Measuring…" : "The run ended before a verdict."
        }
        badge={
          live ? (
            <Badge tone="live">measuring</Badge>
          ) : (
            <VerdictBadge verdict={abandoned ? "failed" : verdict} suspect={comparison.suspect} />
          )
        }
      >
        {live && run?.progress}
      </PageHeader>
      <SideFacts comparison={comparison} />
      {comparison.purpose === "noise_check" && (
        <Notice tone="warn">
          Both sides are the same build. This shows how small a change the lease can resolve.
        </Notice>
      )}
      <Problems result={abandoned ? run.result : result} />
      {result && <WatchedCard result={result} />}
      <SweepCard comparison={comparison} />
      {trials && all.length > 1 && (
        <div className="row controls">
          <h2>Scenario</h2>
          <Select
            label="Scenario"
            value={trials.scenario}
            options={all.map(({ scenario }) => [scenario, scenario])}
            onChange={choose}
          />
        </div>
      )}
      <Loaded query={query}>
        {() =>
          trials ? (
            <Scenario {...{ comparison, trials, watched, live }} />
          ) : (
            <Empty>{live ? "Charts appear with the first round." : "No round was measured."}</Empty>
          )
        }
      </Loaded>
      <div className="columns ragged">
        {result && <OtherMetrics result={result} scenario={trials?.scenario} />}
        <div className="stack">
          <ReproduceCard project={comparison.project} command={commandFor(comparison)} />
          {trials && <Exports id={id} trials={trials} />}
          {lease && (
            <Card title="Lease">
              <LeaseFacts lease={lease} />
            </Card>
          )}
        </div>
      </div>
    </>
  );
}

interface ScenarioProps {
  comparison: Comparison;
  trials: ScenarioTrials;
  watched: string[];
  live: boolean;
}

function Scenario({ comparison, trials, watched, live }: ScenarioProps) {
  const names = useSideNames(comparison);
  const unpaired = comparison.result?.contrast?.of === "fleets";
  const query = useDetails(comparison.id, trials.scenario, live);
  const measured = trials.rounds.at(-1)?.metrics.head ?? {};
  const timed = "throughput" in measured ? "request" : "handshakes" in measured && "handshake";
  const [details] = query.data ?? [];
  const starts = comparison.result?.scenarios.find(({ name }) => name === trials.scenario)?.starts;
  const which = "capacity" in measured ? "the best step of " : "";
  if (isOfCommand(trials)) {
    return (
      <div className="columns ragged">
        <RoundsCard {...{ trials, names, watched, unpaired }} />
        {details && <ValidityCard details={details} method={methodOf(comparison, trials)} />}
      </div>
    );
  }
  return (
    <>
      {details && <CapacityCard {...{ details, names }} />}
      <div className="columns">
        {timed ? (
          <Card
            title={`Latency in ${trials.scenario}`}
            note={`Every ${timed} of ${which}${counted(trials.rounds.length, "round")}, on log axes.`}
          >
            <DistributionChart trials={trials} names={names} />
          </Card>
        ) : (
          details && <IdleCard sides={details.sides} />
        )}
        <RoundsCard {...{ trials, names, watched, unpaired, starts }} />
      </div>
      {timed && <ProfileCard comparison={comparison} scenario={trials.scenario} />}
      <Loaded query={query}>
        {() =>
          details && (
            <>
              <SubjectsCard sides={details.sides} names={names} />
              {timed && <IdleCard sides={details.sides} />}
              <TimelineCard sides={details.sides} names={names} />
              <SharesCard sides={details.sides} />
              <TracesCard sides={details.sides} />
              <div className="columns ragged">
                <CountersCard sides={details.sides} />
                <ValidityCard details={details} method={methodOf(comparison, trials)} />
              </div>
            </>
          )
        }
      </Loaded>
    </>
  );
}

function methodOf({ base, result }: Comparison, { scenario, rounds, pairing }: ScenarioTrials) {
  const summary = result?.scenarios.find(({ name }) => name === scenario);
  const warmup = summary?.warmup_ns;
  const reason = summary?.pairing_reason
    ? `since ${summary.pairing_reason}`
    : pairing === "sliced"
      ? "where the load swings between the sides every few milliseconds"
      : "one side after the other";
  return {
    Length:
      counted(rounds.length, "round") + (summary ? ` in ${formatSeconds(summary.seconds)}` : ""),
    Starts: summary?.starts
      ? `${counted(summary.starts, "start")}${base ? " of each side" : ""}`
      : "",
    "Warm-up":
      warmup == null ? "" : `${formatValue(warmup, "ns")} for each start, found automatically`,
    Pairing: base && result?.contrast?.of !== "fleets" ? `In ${PAIRINGS[pairing]}, ${reason}` : "",
  };
}

function OtherMetrics({ result, scenario }: { result: ComparisonResult; scenario?: string }) {
  const own = (each: { scenario: string }) => each.scenario === (scenario ?? each.scenario);
  const [unwatched, values] = [result.unwatched.filter(own), result.values.filter(own)];
  if (result.base && unwatched.length) {
    return (
      <Card
        title="Unwatched metrics"
        note="Estimates with no verdict. Among this many, an interval may miss zero by chance."
      >
        <WholeFirst all={unwatched}>{(some) => <UnwatchedMetrics metrics={some} />}</WholeFirst>
      </Card>
    );
  }
  if (!values.length) return null;
  return (
    <Card title="As measured">
      <WholeFirst all={values}>{(some) => <MeasuredValues values={some} />}</WholeFirst>
    </Card>
  );
}

/** The whole scenario's metrics, with those of single loads and requests folded away. */
function WholeFirst<T extends { metric: string }>(props: {
  all: T[];
  children: (some: T[]) => ReactNode;
}) {
  const parts = props.all.filter(({ metric }) => subjectOf(metric));
  const onlyBenchmarks = parts.length === props.all.length;
  if (onlyBenchmarks && parts.length <= BENCHMARK_ROWS_SHOWN) return props.children(parts);
  return (
    <>
      {!onlyBenchmarks && props.children(props.all.filter(({ metric }) => !subjectOf(metric)))}
      {parts.length > 0 && (
        <Disclosure
          name="parts"
          summary={onlyBenchmarks ? "For each benchmark" : summaryOfParts(parts)}
        >
          {() => props.children(parts)}
        </Disclosure>
      )}
    </>
  );
}

function Exports({ id, trials }: { id: number; trials: ScenarioTrials }) {
  const { scenario, distributions } = trials;
  const file = (query: Record<string, string>) =>
    `/api/v1/comparisons/${id}/export?${withChanges("", query)}`;
  return (
    <Card title="Export">
      <Downloads
        label="Every trial"
        files={{ CSV: file({ format: "csv" }), JSON: file({ format: "json" }) }}
      />
      {SIDES.filter((side) => side in distributions && !isOfCommand(trials)).map((side) => (
        <Downloads
          key={side}
          label={`Latency of ${side}`}
          files={{
            Fortio: file({ format: "fortio", scenario, side }),
            HdrHistogram: file({ format: "hlog", scenario, side }),
          }}
        />
      ))}
    </Card>
  );
}
