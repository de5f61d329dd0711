import { queryOptions, useQuery } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { Link, useLocation } from "react-router";

import { useView } from "../address";
import { hasStatus } from "../api/client";
import { type ProfileSummary, requestProfile, useProfiles, useStacks } from "../api/profiles";
import { mayChange, useProject } from "../api/projects";
import type { Comparison } from "../api/types";
import { costText, exactly } from "../format/profiles";
import { counted } from "../format/units";
import { Disclosure } from "./controls";
import { Action } from "./forms";
import { Card } from "./layout";
import { costName, FunctionTable, OffCpu } from "./ProfileFindings";
import { Empty, Loaded, Notice } from "./states";

const FUNCTIONS_SHOWN = 10;
const METHODS: Record<ProfileSummary["method"], string> = {
  perf: "perf",
  snapshots: "snapshots of the stacks",
  command: "the spec's command",
};

const FLAME_GRAPH = queryOptions({
  queryKey: ["flame graph"],
  queryFn: () => import("../flame/FlameGraph"),
  staleTime: "static",
  gcTime: Infinity,
  structuralSharing: false,
});

/** Left out where there is no profile, and the reader could not ask for one. */
export function ProfileCard({
  comparison,
  scenario,
}: {
  comparison: Comparison;
  scenario: string;
}) {
  const { id } = comparison;
  const { data } = useProfiles(id, !comparison.result);
  const project = useProject(comparison.project).data;
  const profile = data?.profiles.find((each) => each.scenario === scenario);
  const failure = data?.failures.find((each) => each.scenario === scenario);
  const anchor = useAnchor(profile !== undefined);
  const mayAsk = data && !data.unavailable && project && mayChange(project);
  if (!data || !(profile || failure || data.pending || mayAsk)) return null;
  return (
    <div ref={anchor} id="profile">
      <Card
        title="Profile"
        note={
          profile
            ? `In all, ${costName(profile)} went ${costText(profile, profile.unit)}. By ` +
              `${METHODS[profile.method]}, in ${counted(profile.rounds, "extra round")}.`
            : "Shows which functions got costlier, from extra trials that count toward no verdict."
        }
        controls={
          mayAsk &&
          !data.pending && (
            <Action send={() => requestProfile(id, scenario)}>
              {profile ? "Profile again" : "Profile both sides"}
            </Action>
          )
        }
      >
        {data.pending && (
          <Notice tone="live">
            <p>
              Profiles are being taken in <Link to={`/runs/${data.run_id}`}>run {data.run_id}</Link>
              .
            </p>
          </Notice>
        )}
        {failure && (
          <Notice tone="bad">
            <pre>{failure.error}</pre>
          </Notice>
        )}
        {profile && <Findings {...{ id, profile }} />}
      </Card>
    </div>
  );
}

/** The browser looks for `#profile` before there is one. */
function useAnchor(isThere: boolean) {
  const anchor = useRef<HTMLDivElement>(null);
  const isWanted = useLocation().hash === "#profile";
  useEffect(() => {
    if (isThere && isWanted) anchor.current?.scrollIntoView();
  }, [isThere, isWanted]);
  return anchor;
}

function Findings({ id, profile }: { id: number; profile: ProfileSummary }) {
  const [, change] = useView();
  const table = (from: number, to?: number) => (
    <FunctionTable
      profile={profile}
      functions={profile.functions.slice(from, to)}
      linked={(name, text) => (
        <button className="link" onClick={() => change({ function: exactly(name), frame: null })}>
          {text}
        </button>
      )}
    />
  );
  const more = profile.functions.length - FUNCTIONS_SHOWN;
  return (
    <>
      <OffCpu profile={profile} />
      {table(0, FUNCTIONS_SHOWN)}
      {more > 0 && (
        <Disclosure name="functions" summary={counted(more, "more function")}>
          {() => table(FUNCTIONS_SHOWN)}
        </Disclosure>
      )}
      <Graph key={`${profile.scenario} ${profile.base} ${profile.head}`} {...{ id, profile }} />
      {profile.notes.map((note) => (
        <p key={note} className="muted small">
          {note}
        </p>
      ))}
    </>
  );
}

function Graph({ id, profile }: { id: number; profile: ProfileSummary }) {
  const [code, query] = [useQuery(FLAME_GRAPH), useStacks(id, profile)];
  if (hasStatus(query.error, 410)) return <Empty>{query.error?.message}</Empty>;
  if (code.isError) return <p role="alert">The graph could not be loaded. Reload the page.</p>;
  return (
    <Loaded query={query}>
      {(stacks) => (
        <Loaded query={code}>
          {({ default: FlameGraph }) => (
            <FlameGraph stacks={stacks} unit={profile.unit} scenario={profile.scenario} />
          )}
        </Loaded>
      )}
    </Loaded>
  );
}
