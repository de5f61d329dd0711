import { Link } from "react-router";

import { isActive } from "../api/runs";
import type { ComparisonBrief, Run } from "../api/types";
import { bisectionFigure } from "../charts/bisection";
import { PURPOSES } from "../format/runs";
import { counted } from "../format/units";
import { Badge, VERDICT_TONES, VerdictBadge } from "./badges";
import { Sha } from "./text";

export interface Step {
  run: Run;
  comparison: ComparisonBrief;
}

export function stepsOf(run: Run): Step[] {
  return run.comparisons.map((comparison) => ({ run, comparison }));
}

function nameOf({ run, comparison: { base, purpose } }: Step): string {
  if (!base) return "Measurement";
  const repeats = run.kind === "confirmation" || run.kind === "bisection";
  return purpose === "main" && repeats ? "Repeat on a new lease" : PURPOSES[purpose];
}

/** Comparisons in the order made. Where they differ in reach, a bar shows each one's commits. */
export function ComparisonPath({ steps, evidence }: { steps: Step[]; evidence?: number }) {
  const spans = bisectionFigure(steps.map(({ comparison }) => comparison));
  const narrows = new Set(spans.map(({ commits }) => commits).filter(Boolean)).size > 1;
  return (
    <ol className="list">
      {steps.map((step, index) => {
        const { id, base, head, verdict, suspect, summary } = step.comparison;
        const span = spans[index];
        return (
          <li key={id} className="entry">
            {summary ? (
              <VerdictBadge verdict={verdict} suspect={suspect} />
            ) : isActive(step.run) ? (
              <Badge tone="live">measuring</Badge>
            ) : (
              <Badge tone="failed">unfinished</Badge>
            )}
            <div className="lines">
              <p>
                <Link to={`/comparisons/${id}`}>{nameOf(step)}</Link>{" "}
                {id === evidence && <span className="chip">the evidence</span>}
              </p>
              <p className="muted small">{summary}</p>
            </div>
            <div className="reach">
              {base && (
                <>
                  <Sha sha={base.sha} /> →{" "}
                </>
              )}
              <Sha sha={head.sha} />
              {narrows && span && span.commits > 0 && (
                <div className={`span ${verdict ? VERDICT_TONES[verdict] : "live"}`}>
                  <span className="track">
                    <span style={{ left: `${span.from}%`, width: `${span.to - span.from}%` }} />
                  </span>
                  {counted(span.commits, "commit")}
                </div>
              )}
            </div>
          </li>
        );
      })}
    </ol>
  );
}
