/** Two commits of a trend, picked to be compared. */

import { useMemo } from "react";
import { useNavigate } from "react-router";

import { useView } from "../../address";
import { mayChange } from "../../api/projects";
import { startRun } from "../../api/runs";
import type { ChartPoint, Project } from "../../api/types";
import { Command } from "../../components/controls";
import { Action } from "../../components/forms";
import { CommitLine } from "../../components/text";
import type { Picking } from "../../components/TrendChart";
import { commandFor } from "../../format/command";
import { type Pick, picksIn, picksText, toggled } from "../../format/picks";
import { hasRepository } from "../../format/projects";

interface Picks extends Picking {
  /** Oldest first. */
  picks: Pick[];
  stopOrStart: () => void;
}

export function usePicking(project: Project): Picks | undefined {
  const [query, change] = useView();
  const text = query.get("compare");
  const picks = useMemo(() => picksIn(text).toSorted((a, b) => a.depth - b.depth), [text]);
  const depths = useMemo(() => picks.map(({ depth }) => depth), [picks]);
  if (!hasRepository(project)) return undefined;
  return {
    ...{ active: text !== null, picks, depths },
    toggle: (point) => {
      // From the address itself, since a pick just before may not have been rendered yet.
      const present = new URLSearchParams(window.location.search).get("compare");
      change({ compare: picksText(toggled(picksIn(present), point)) });
    },
    stopOrStart: () => change({ compare: text === null ? "" : null }),
  };
}

export function CompareButton({ picking }: { picking?: Picks }) {
  if (!picking) return null;
  return (
    <button aria-pressed={picking.active} onClick={picking.stopOrStart}>
      Compare two
    </button>
  );
}

export function PickBar(props: { project: Project; picking?: Picks; points: ChartPoint[] }) {
  const { project, picking, points } = props;
  const navigate = useNavigate();
  if (!picking?.active) return null;
  const [base, head] = picking.picks;
  const line = ({ sha }: Pick) => (
    <CommitLine commit={points.find((point) => point.sha === sha) ?? { sha, subject: "" }} />
  );
  return (
    <div className="notice live picks">
      <p role="status">
        {!base && "Pick two commits, in the chart or its table."}
        {base && line(base)}
        {base && (head ? <> → {line(head)}</> : " is picked. Pick another.")}
      </p>
      {base &&
        head &&
        (mayChange(project) ? (
          <Action
            primary
            send={() => startRun(project.name, { ref: head.sha, base: base.sha })}
            onDone={({ id }) => navigate(`/runs/${id}`)}
          >
            Start the comparison
          </Action>
        ) : (
          <Command text={commandFor({ base, head, purpose: "main" })} />
        ))}
    </div>
  );
}
