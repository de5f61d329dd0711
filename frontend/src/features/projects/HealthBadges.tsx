import type { Project } from "@/shared/api/types";
import { pluralize } from "@/shared/format";
import { Badge } from "@/shared/ui";

export function HealthBadges({ project }: { project: Project }) {
  const { open_findings, active_runs, poll_error, stalled_since, no_verdict_since } = project;
  return (
    <span className="row badges">
      {open_findings > 0 && <Badge tone="bad">{pluralize(open_findings, "open finding")}</Badge>}
      {poll_error && <Badge tone="failed">cannot read the repository</Badge>}
      {stalled_since && <Badge tone="failed">results have stopped</Badge>}
      {no_verdict_since && <Badge tone="warn">no verdicts</Badge>}
      {!open_findings && !poll_error && !stalled_since && !no_verdict_since && (
        <Badge tone="good">no open findings</Badge>
      )}
      {active_runs > 0 && <Badge tone="live">{`${pluralize(active_runs, "run")} under way`}</Badge>}
    </span>
  );
}
