import { Link } from "react-router";

import { trendsAddress, trendView, usePage } from "../address";
import { useProjects } from "../api/projects";
import { useRuns } from "../api/runs";
import { useIsAdministrator } from "../api/session";
import { useTrends } from "../api/trends";
import type { Project } from "../api/types";
import { Pager } from "../components/controls";
import { Health } from "../components/Health";
import { PageHeader } from "../components/layout";
import { RunList } from "../components/RunList";
import { Blank, Empty, Loaded } from "../components/states";
import { Age, CommitLine } from "../components/text";
import { byConcern, TrendTiles } from "../components/TrendTiles";
import { sourceText } from "../format/projects";

const TILES = 4;

export function ProjectsPage() {
  const page = usePage(12);
  const mayAdd = useIsAdministrator();
  return (
    <Loaded query={useProjects(page)} page>
      {({ items, count }) =>
        count === 0 ? (
          <NoProjects mayAdd={mayAdd} />
        ) : (
          <>
            <PageHeader name="Projects" actions={mayAdd && <NewProject />} />
            {items.map((project) => (
              <ProjectCard key={project.name} project={project} />
            ))}
            <Pager page={page} count={count} />
          </>
        )
      }
    </Loaded>
  );
}

function NewProject() {
  return (
    <Link className="button primary" to="/new-project">
      New project
    </Link>
  );
}

function ProjectCard({ project }: { project: Project }) {
  const { name, tip } = project;
  return (
    <section className="card project" aria-label={name}>
      <div className="row spread">
        <h2>
          <Link to={`/projects/${name}`}>{name}</Link>
        </h2>
        <Health project={project} />
      </div>
      <p className="note row spread muted small">
        <span>{sourceText(project)}</span>
        {tip && (
          <span>
            <CommitLine commit={tip} />, <Age time={tip.committed_at} />
          </span>
        )}
      </p>
      <Loaded query={useTrends(project)}>
        {(trends) =>
          trends.length ? (
            <TrendTiles
              trends={byConcern(trends).slice(0, TILES)}
              addressOf={(each) => trendsAddress(name, trendView(each))}
            />
          ) : (
            <Empty>Trends start when its first run finishes.</Empty>
          )
        }
      </Loaded>
      {project.active_runs > 0 && <Running name={name} />}
    </section>
  );
}

function Running({ name }: { name: string }) {
  const runs = useRuns(name, { only: "started", limit: 3 }, true).data?.items;
  return runs?.length ? <RunList runs={runs} /> : null;
}

function NoProjects({ mayAdd }: { mayAdd: boolean }) {
  return (
    <Blank title="No projects yet">
      {mayAdd ? (
        <>
          <p className="muted">
            Add a repository, and say how to build, start and load its server. Each new commit is
            then measured against the one before it.
          </p>
          <NewProject />
          <p className="muted small">
            To look around first, start with <code>tailwatch up --demo</code>.
          </p>
        </>
      ) : (
        <p className="muted">
          Ask an administrator to add a project, or to give you a role in one.
        </p>
      )}
    </Blank>
  );
}
