import { Link } from "react-router";

import { usePage } from "../address";
import { useProjects } from "../api/queries";
import { useSession } from "../api/session";
import type { Project } from "../api/types";
import { Badge } from "../components/badges";
import { Command, Pager } from "../components/controls";
import { PageHeader } from "../components/layout";
import { Loaded } from "../components/states";
import { Age, CommitLine } from "../components/text";
import { counted } from "../format/units";

export function ProjectsPage() {
  const page = usePage(50);
  return (
    <Loaded query={useProjects(page)} page>
      {({ items, count }) =>
        count === 0 ? (
          <NoProjects />
        ) : (
          <>
            <PageHeader name="Projects" />
            <ul className="list card">
              {items.map((project) => (
                <ProjectRow key={project.name} project={project} />
              ))}
            </ul>
            <Pager page={page} count={count} />
          </>
        )
      }
    </Loaded>
  );
}

function ProjectRow({ project }: { project: Project }) {
  return (
    <li className="row spread">
      <div className="lines">
        <h2>
          <Link to={`/projects/${project.name}`}>{project.name}</Link>
        </h2>
        <p className="muted small">
          {project.branch} of {project.repository}
        </p>
        {project.tip && (
          <p className="small">
            <CommitLine commit={project.tip} />
            <span className="muted">
              , <Age time={project.tip.committed_at} />
            </span>
          </p>
        )}
      </div>
      <Health project={project} />
    </li>
  );
}

export function Health({ project }: { project: Project }) {
  return (
    <span className="row">
      {project.open_findings > 0 ? (
        <Badge tone="bad">{counted(project.open_findings, "open finding")}</Badge>
      ) : (
        <Badge tone="good">no open findings</Badge>
      )}
      {project.active_runs > 0 && (
        <Badge tone="live">{`${counted(project.active_runs, "run")} under way`}</Badge>
      )}
      {project.poll_error && <Badge tone="failed">cannot read the repository</Badge>}
      {project.stalled_since && <Badge tone="failed">no results</Badge>}
    </span>
  );
}

function NoProjects() {
  const mayAdd = useSession().data?.is_superuser;
  return (
    <div className="card welcome">
      <title>Projects · Tailwatch</title>
      <h1>No projects yet</h1>
      {mayAdd ? (
        <>
          <p className="muted">
            Commit a <code>tailwatch.yml</code> that says how to build, start and load your server,
            then add its repository. Each new commit is measured against the one before it.
          </p>
          <Command text="tailwatch project add NAME REPOSITORY" />
          <p className="muted small">
            To look around first, start with <code>tailwatch up --demo</code>.
          </p>
        </>
      ) : (
        <p className="muted">
          Ask an administrator to add a project, or to give you a role in one.
        </p>
      )}
    </div>
  );
}
