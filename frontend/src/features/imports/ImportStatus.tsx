import type { ImportBrief } from "@/shared/api/types";
import { pluralize } from "@/shared/format";
import { Badge, CommitLine } from "@/shared/ui";

const TONES = { queued: "live", finished: "good", failed: "bad" } as const;

export function ImportBadge({ state }: { state: ImportBrief["state"] }) {
  return <Badge tone={TONES[state]}>{state}</Badge>;
}

export function ImportOutcome({ source }: { source: ImportBrief }) {
  const { commit, commits, added, replaced } = source;
  if (!commit) return source.error ? "Nothing was stored." : "Looking for its commits.";
  return (
    <>
      {added + replaced ? pluralize(added + replaced, "value") : "Nothing new"} for{" "}
      {commits > 1 && `${pluralize(commits, "commit")} up to `}
      <CommitLine commit={commit} />
    </>
  );
}
