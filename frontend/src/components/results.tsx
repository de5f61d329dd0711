import { useMemo } from "react";

import { useProject } from "../api/projects";
import type { Comparison, ComparisonBrief, ComparisonResult, Lease } from "../api/types";
import { sideNames } from "../charts/figure";
import { hasRepository } from "../format/projects";
import { counted, formatShare } from "../format/units";
import { Badge } from "./badges";
import { Command } from "./controls";
import { Card, Facts } from "./layout";
import { Notice } from "./states";
import { CommitLine, Sha } from "./text";

/** An error's first line is its cause, and the rest is the tail of the log. */
export function Problems({ result }: { result: ComparisonResult | null }) {
  if (!result) return null;
  const [cause, ...tail] = result.error?.trimEnd().split("\n") ?? [];
  return (
    <>
      {cause && (
        <Notice tone="bad">
          <strong>{cause}</strong>
          {result.failed_commit && (
            <p>
              The commit at fault is <Sha sha={result.failed_commit} />.
            </p>
          )}
          {tail.length > 0 && <pre>{tail.join("\n")}</pre>}
        </Notice>
      )}
      {result.suspect && (
        <Notice tone="bad">
          <strong>Suspect: this result does not pass.</strong>
          <p>
            A watched metric is undecided, and may well be worse than its threshold. Its note says
            why, and what to change.
          </p>
        </Notice>
      )}
      {result.warnings.length > 0 && (
        <Notice tone="warn">
          <strong>{counted(result.warnings.length, "warning")}</strong>
          <ul className="small">
            {result.warnings.map((warning) => (
              <li key={warning}>{warning}</li>
            ))}
          </ul>
        </Notice>
      )}
    </>
  );
}

export function LeaseFacts({ lease }: { lease: Lease }) {
  return (
    <Facts
      facts={{
        Fleet: lease.fleet,
        "Machine class": lease.machine_class,
        Steal: lease.steal !== null && `${formatShare(lease.steal)} of CPU time`,
        Resolution:
          lease.resolution === null
            ? "Not measured"
            : `${formatShare(lease.resolution)}, the smallest change that a check on identical builds could tell from none`,
      }}
    />
  );
}

export function ReproduceCard({ project, command }: { project: string; command: string }) {
  if (!hasRepository(useProject(project).data)) return null;
  return (
    <Card title="Reproduce it" note="In a checkout of the repository, with no server.">
      <Command text={command} />
    </Card>
  );
}

/** The same object at each render, so that charts are not drawn again. */
export function useSideNames({ base, head, result }: ComparisonBrief & Partial<Comparison>) {
  const [before, after, contrast] = [base?.sha, head.sha, result?.contrast];
  return useMemo(
    () =>
      contrast
        ? { base: `Base, ${contrast.base}`, head: `Head, ${contrast.head}` }
        : sideNames(before, after),
    [before, after, contrast],
  );
}

/** What is compared: two commits, or two variants or fleets on one. */
export function SideFacts({ comparison: { base, head, result } }: { comparison: Comparison }) {
  const [contrast, commit] = [result?.contrast, <CommitLine commit={head} />];
  if (!contrast)
    return <Facts facts={{ Base: base && <CommitLine commit={base} />, Head: commit }} />;
  const unpaired = contrast.of === "fleets";
  const kind = unpaired ? "fleet" : "variant";
  return (
    <Facts
      facts={{
        [`Base ${kind}`]: contrast.base,
        [`Head ${kind}`]: contrast.head,
        Commit: commit,
        Pairing: unpaired && <Badge tone="warn">unpaired</Badge>,
      }}
    />
  );
}
