import { Link, Outlet, useOutletContext, useParams } from "react-router";

import type { Project } from "@/shared/api/types";
import { formatTime } from "@/shared/format";
import { DocumentTitle, Loaded, Notice, Tabs } from "@/shared/ui";
import { HealthBadges } from "./HealthBadges";
import { hasRepository, sourceText } from "./project";
import { useProject } from "./queries";

/** The project of a page that is nested in `ProjectLayout`. */
export const useCurrentProject = useOutletContext<Project>;

export function ProjectTitle({ page }: { page?: string }) {
  return <DocumentTitle page={page} within={useCurrentProject().name} />;
}

export function ProjectLayout() {
  return (
    <Loaded query={useProject(useParams().name ?? "")} page>
      {(project) => (
        <>
          <Header project={project} />
          <StalledNotice project={project} />
          <NoVerdictsNotice project={project} />
          <Outlet context={project} />
        </>
      )}
    </Loaded>
  );
}

function Header({ project }: { project: Project }) {
  const top = `/projects/${project.name}`;
  const tabs: [string, string][] = [
    [top, "Overview"],
    [`${top}/trends`, "Trends"],
    [`${top}/runs`, "Runs"],
  ];
  if (hasRepository(project)) tabs.push([`${top}/imports`, "Imports"]);
  if (project.role) tabs.push([`${top}/settings`, "Settings"]);
  return (
    <header className="page-header">
      <div className="row">
        <h1>{project.name}</h1>
        <HealthBadges project={project} />
      </div>
      <p className="muted small">{sourceText(project)}</p>
      <Tabs label="Project" tabs={tabs} />
    </header>
  );
}

function NoVerdictsNotice({ project: { name, no_verdict_since } }: { project: Project }) {
  if (!no_verdict_since) return null;
  return (
    <Notice tone="warn">
      <strong>Three or more runs in a row have had no verdict.</strong>
      <p>
        Since {formatTime(no_verdict_since)}, a regression could have gone unseen.{" "}
        <Link to={`/projects/${name}/runs`}>The runs</Link> say why, and what to change.
      </p>
    </Notice>
  );
}

function StalledNotice({ project: { poll_error, stalled_since } }: { project: Project }) {
  if (poll_error) {
    return (
      <Notice tone="bad">
        <strong>New commits are not being measured.</strong>
        <pre>{poll_error}</pre>
      </Notice>
    );
  }
  if (!stalled_since) return null;
  return (
    <Notice tone="warn">
      Results have stopped, as of {formatTime(stalled_since)}. The latest runs say why.
    </Notice>
  );
}
