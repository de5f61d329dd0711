import { useEffect, useState } from "react";

import type { Commit } from "../api/types";
import { formatAge, formatTime } from "../format/time";
import { shortSha } from "../format/units";

export function Sha({ sha }: { sha: string }) {
  return (
    <code className="sha" title={sha}>
      {shortSha(sha)}
    </code>
  );
}

export function CommitLine({ commit }: { commit: Commit }) {
  return (
    <span className="commit">
      <Sha sha={commit.sha} /> {commit.subject}
    </span>
  );
}

export function Age({ time }: { time: string }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 30_000);
    return () => clearInterval(timer);
  }, []);
  return (
    <time dateTime={time} title={formatTime(time)}>
      {formatAge(time, now)}
    </time>
  );
}
