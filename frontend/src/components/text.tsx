import type { Commit } from "../api/types";
import { formatAge, formatTime } from "../format/time";
import { shortSha } from "../format/units";
import { useNow } from "../hooks";

export function Sha({ sha }: { sha: string }) {
  return (
    <code className="sha" title={sha}>
      {shortSha(sha)}
    </code>
  );
}

export function CommitLine({ commit }: { commit: Pick<Commit, "sha" | "subject"> }) {
  return (
    <span className="commit">
      <Sha sha={commit.sha} /> {commit.subject}
    </span>
  );
}

export function Age({ time }: { time: string }) {
  const now = useNow(30_000);
  return (
    <time dateTime={time} title={formatTime(time)}>
      {formatAge(time, now)}
    </time>
  );
}
