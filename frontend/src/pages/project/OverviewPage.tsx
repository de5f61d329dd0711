import { Link, Navigate, useLocation } from "react-router";

import { trendsAddress, trendView } from "../../address";
import { useFindings } from "../../api/findings";
import { isBusy } from "../../api/projects";
import { useRuns } from "../../api/runs";
import { useTrends } from "../../api/trends";
import type { Project } from "../../api/types";
import { FindingList } from "../../components/FindingList";
import { Card } from "../../components/layout";
import { PullRequestsCard } from "../../components/PullRequests";
import { RunList } from "../../components/RunList";
import { Empty, Loaded } from "../../components/states";
import { byConcern, TrendTiles } from "../../components/TrendTiles";
import { Title, useShownProject } from "./ProjectFrame";
import { NoRuns } from "./RunsPage";

const TILES = 8;
const ROWS = 6;

export function OverviewPage() {
  const project = useShownProject();
  const { search } = useLocation();
  // A link to the project that names a trend or a page of runs means that tab.
  if (/[?&](scenario|metric|view|commits)=/.test(search)) {
    return <Navigate to={`trends${search}`} replace />;
  }
  if (/[?&]page=/.test(search)) return <Navigate to={`runs${search}`} replace />;
  return (
    <>
      <Title />
      <Findings project={project} />
      <Trends project={project} />
      <PullRequestsCard project={project.name} live={isBusy(project)} />
      <Runs project={project} />
    </>
  );
}

function More({ to, children }: { to: string; children: string }) {
  return (
    <Link className="small" to={to}>
      {children}
    </Link>
  );
}

function Findings({ project }: { project: Project }) {
  const { name, findings: tally } = project;
  const query = useFindings({ project: name, state: "unresolved", limit: ROWS }, isBusy(project));
  return (
    <Card
      title="Findings"
      controls={
        tally.false_share !== null && (
          <>
            <span className="muted small">
              {tally.false} of {tally.total} marked false ({Math.round(100 * tally.false_share)}%)
            </span>
            <More to={`/findings?project=${name}&state=all`}>All findings</More>
          </>
        )
      }
    >
      <Loaded query={query}>
        {({ items }) =>
          items.length ? (
            <FindingList findings={items} />
          ) : (
            <Empty>None is open. A regression appears here once it has repeated.</Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

function Trends({ project }: { project: Project }) {
  const query = useTrends(project);
  const any = Boolean(query.data?.length);
  return (
    <Card
      title="Trends"
      note={any && "The latest value, and the change over the last 50 commits with drift removed."}
      controls={any && <More to="trends">All trends</More>}
    >
      <Loaded query={query}>
        {(trends) =>
          any ? (
            <TrendTiles
              trends={byConcern(trends).slice(0, TILES)}
              addressOf={(each) => trendsAddress(project.name, trendView(each))}
            />
          ) : (
            <Empty>They start when the first run finishes.</Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

function Runs({ project }: { project: Project }) {
  const live = isBusy(project);
  const query = useRuns(project.name, { limit: ROWS }, live);
  // Behind a long queue, the run that is under way is not among the newest.
  const started = useRuns(project.name, { only: "started", limit: ROWS }, live).data?.items ?? [];
  return (
    <Card title="Runs" controls={<More to="runs">All runs</More>}>
      <Loaded query={query}>
        {({ items }) => {
          const older = started.filter(({ id }) => !items.some((run) => run.id === id));
          return items.length ? <RunList runs={[...older, ...items]} /> : <NoRuns />;
        }}
      </Loaded>
    </Card>
  );
}
