import { Link } from "react-router";

import { isActive } from "../api/runs";
import type { RunBrief } from "../api/types";
import { RUN_KINDS } from "../format/runs";
import { RunBadge } from "./badges";
import { Age, CommitLine } from "./text";

export function RunList({ runs, nameProjects }: { runs: RunBrief[]; nameProjects?: boolean }) {
  return (
    <ul className="list">
      {runs.map((run) => (
        <li key={run.id} className="entry">
          <RunBadge run={run} />
          <div className="lines">
            <Link to={`/runs/${run.id}`}>
              {run.head ? <CommitLine commit={run.head} /> : run.ref.replace("refs/heads/", "")}
            </Link>
            <p className="muted small">
              {[
                nameProjects && run.project,
                `${RUN_KINDS[run.kind]}, run ${run.id}`,
                run.pull_request ? `Pull request #${run.pull_request}` : run.branch,
                isActive(run) ? run.progress : run.verdict !== "unchanged" && run.summary,
              ]
                .filter(Boolean)
                .join(" · ")}
            </p>
          </div>
          <Age time={run.created_at} />
        </li>
      ))}
    </ul>
  );
}
