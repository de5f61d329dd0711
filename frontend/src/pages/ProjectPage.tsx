import { Link, useParams } from "react-router";

import { useChoice, usePage } from "../address";
import {
  isActive,
  useFindings,
  useProject,
  useRuns,
  useTrend,
  useTrendMetrics,
} from "../api/queries";
import type { FindingBrief, Project, TrendMetric } from "../api/types";
import { TREND_VIEWS, type TrendView } from "../charts/trend";
import { FindingBadge, RunBadge } from "../components/badges";
import { Command, Pager, Select } from "../components/controls";
import { AlertCards } from "../components/Deliveries";
import { Card, PageHeader } from "../components/layout";
import { PullRequestsCard } from "../components/PullRequests";
import { Empty, Loaded, Notice } from "../components/states";
import { Age, CommitLine } from "../components/text";
import { TrendChart } from "../components/TrendChart";
import { RUN_KINDS } from "../format/runs";
import { Health } from "./ProjectsPage";

const LENGTHS = [100, 500, 5000] as const;
const RESOLVED_SHOWN = 5;
const NO_FINDINGS: FindingBrief[] = [];

const VIEWS: Record<TrendView, string> = {
  both: "Both views",
  measured: "As measured",
  chained: "Drift removed",
};

export function ProjectPage() {
  const query = useProject(useParams().name ?? "");
  return (
    <Loaded query={query} page>
      {(project) => <Overview project={project} />}
    </Loaded>
  );
}

function Overview({ project }: { project: Project }) {
  const { name } = project;
  const live = project.active_runs > 0;
  const findings = useFindings(name, live);
  const metrics = useTrendMetrics(name, live);
  return (
    <>
      <PageHeader name={name} badge={<Health project={project} />}>
        Watching {project.branch} of {project.repository}
      </PageHeader>
      {project.poll_error && (
        <Notice tone="bad">
          <strong>New commits are not being measured.</strong>
          <pre>{project.poll_error}</pre>
        </Notice>
      )}
      <Card title="Findings" controls={<FalseShare {...project.findings} />}>
        <Loaded query={findings}>{({ items }) => <Findings findings={items} />}</Loaded>
      </Card>
      <PullRequestsCard project={name} live={live} />
      <Loaded query={metrics}>
        {(all) => {
          const first = all.find(({ watched }) => watched) ?? all[0];
          return first ? (
            <TrendCard
              {...{ name, live, first }}
              metrics={all}
              findings={findings.data?.items ?? NO_FINDINGS}
            />
          ) : (
            <Card title="Trend">
              <Empty>The trend starts when the first run finishes.</Empty>
            </Card>
          );
        }}
      </Loaded>
      <Runs name={name} live={live} />
      {project.role && <AlertCards project={name} />}
    </>
  );
}

function FalseShare({ total, false: count, false_share }: Project["findings"]) {
  if (false_share === null) return null;
  return (
    <span className="muted small">
      {count} of {total} marked false ({Math.round(100 * false_share)}%)
    </span>
  );
}

function isUnresolved({ state, on_branch }: FindingBrief): boolean {
  return on_branch && (state === "open" || state === "acknowledged");
}

function Findings({ findings }: { findings: FindingBrief[] }) {
  if (!findings.length) {
    return <Empty>None. A regression appears here once it has repeated on a second lease.</Empty>;
  }
  const resolved = findings.filter((each) => !isUnresolved(each)).slice(0, RESOLVED_SHOWN);
  return (
    <ul className="list">
      {[...findings.filter(isUnresolved), ...resolved].map((finding) => (
        <li key={finding.id} className="entry">
          <FindingBadge state={finding.state} />
          <div className="lines">
            <Link to={`/findings/${finding.id}`}>{finding.summary}</Link>
            <p className="muted small">
              “{finding.commit.subject}” by {finding.commit.author_name}
              {finding.branch && ` · on ${finding.branch}`}
              {!finding.on_branch && " · no longer on the branch"}
              {finding.assignee && ` · assigned to ${finding.assignee}`}
            </p>
          </div>
          <Age time={finding.created_at} />
        </li>
      ))}
    </ul>
  );
}

interface TrendProps {
  name: string;
  live: boolean;
  metrics: TrendMetric[];
  /** Shown until another is chosen. */
  first: TrendMetric;
  findings: FindingBrief[];
}

function TrendCard({ name, live, metrics, first, findings }: TrendProps) {
  const scenarios = [...new Set([first, ...metrics].map((each) => each.scenario))];
  const [scenario = first.scenario, chooseScenario] = useChoice("scenario", scenarios, String);
  const offered = metrics
    .filter((each) => each.scenario === scenario)
    .sort((a, b) => Number(b.watched) - Number(a.watched));
  const [{ metric } = first, chooseMetric] = useChoice("metric", offered, (each) => each.metric);
  const [view = "both", chooseView] = useChoice("view", TREND_VIEWS, String);
  const [limit = LENGTHS[0], chooseLimit] = useChoice("commits", LENGTHS, String);
  const trend = useTrend(name, { scenario, metric, limit }, live);
  const marked = findings.filter(
    ({ culprit, state }) =>
      state !== "false" && culprit.metrics.some((each) => each.scenario === scenario),
  );
  return (
    <Card
      title={`Trend in ${scenario}`}
      note="“As measured” moves with the machine's speed, and has 95% intervals. “Drift removed” chains each commit's change from its paired base, so small errors add up along it. Click a point to open its comparison."
      controls={
        <>
          <Select
            label="Scenario"
            value={scenario}
            options={scenarios.map((each) => [each, each])}
            onChange={chooseScenario}
          />
          <Select
            label="Metric"
            value={metric}
            options={offered.map((m) => [m.metric, m.watched ? `${m.label} (watched)` : m.label])}
            onChange={chooseMetric}
          />
          <Select label="View" value={view} options={Object.entries(VIEWS)} onChange={chooseView} />
          <Select
            label="Commits"
            value={String(limit)}
            options={LENGTHS.map((each) => [String(each), `Last ${each} commits`])}
            onChange={chooseLimit}
          />
        </>
      }
    >
      <Loaded query={trend}>
        {(data) => <TrendChart {...data} findings={marked} view={view} />}
      </Loaded>
    </Card>
  );
}

function Runs({ name, live }: { name: string; live: boolean }) {
  const page = usePage(15);
  const runs = useRuns(name, page, live);
  return (
    <Card title="Runs">
      <Loaded query={runs}>
        {({ items, count }) =>
          count === 0 ? (
            <>
              <Empty>None yet. Push a commit, or ask for a run:</Empty>
              <Command text={`tailwatch run ${name}`} />
            </>
          ) : (
            <>
              <ul className="list">
                {items.map((run) => (
                  <li key={run.id} className="entry">
                    <RunBadge run={run} />
                    <div className="lines">
                      <Link to={`/runs/${run.id}`}>
                        {run.head ? <CommitLine commit={run.head} /> : run.ref}
                      </Link>
                      <p className="muted small">
                        {[
                          `Run ${run.id}`,
                          RUN_KINDS[run.kind],
                          run.pull_request ? `Pull request #${run.pull_request}` : run.branch,
                          isActive(run) ? run.progress : run.summary,
                        ]
                          .filter(Boolean)
                          .join(" · ")}
                      </p>
                    </div>
                    <Age time={run.created_at} />
                  </li>
                ))}
              </ul>
              <Pager page={page} count={count} />
            </>
          )
        }
      </Loaded>
    </Card>
  );
}
