import type { ImportBrief } from "../api/types";
import { counted } from "../format/units";
import { Badge } from "./badges";
import { CommitLine } from "./text";

const TONES = { queued: "live", finished: "good", failed: "bad" } as const;

export function ImportBadge({ state }: { state: ImportBrief["state"] }) {
  return <Badge tone={TONES[state]}>{state}</Badge>;
}

export function ImportOutcome({ source }: { source: ImportBrief }) {
  const { commit, commits, added, replaced } = source;
  if (!commit) return source.error ? "Nothing was stored." : "Looking for its commits.";
  return (
    <>
      {added + replaced ? counted(added + replaced, "value") : "Nothing new"} for{" "}
      {commits > 1 && `${counted(commits, "commit")} up to `}
      <CommitLine commit={commit} />
    </>
  );
}
