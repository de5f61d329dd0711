import { useLayoutEffect, useRef } from "react";
import { Link } from "react-router";

import { useId } from "../address";
import { isActive, useMayChange, useProject, useRun, useRunLog } from "../api/queries";
import type { Run } from "../api/types";
import { Badge, RunBadge, VerdictBadge } from "../components/badges";
import { Card, Facts, PageHeader } from "../components/layout";
import { LeaseFacts, Problems } from "../components/results";
import { RunActions } from "../components/RunActions";
import { Empty, Loaded } from "../components/states";
import { Age, CommitLine, Sha } from "../components/text";
import { costText, PURPOSES, RUN_KINDS, CAUSES } from "../format/runs";
import { counted, formatSeconds } from "../format/units";

const STEPS: Run["state"][] = ["queued", "preparing", "provisioning", "measuring", "finished"];

export function RunPage() {
  return (
    <Loaded query={useRun(useId())} page>
      {(run) => <Details run={run} />}
    </Loaded>
  );
}

function Details({ run }: { run: Run }) {
  const live = isActive(run);
  const isMember = Boolean(useProject(run.project).data?.role);
  const mayChange = useMayChange(run.project);
  const took = run.ended_at && (Date.parse(run.ended_at) - Date.parse(run.created_at)) / 1000;
  return (
    <>
      <PageHeader
        name={`Run ${run.id}`}
        project={run.project}
        heading={`Run ${run.id}: ${RUN_KINDS[run.kind].toLowerCase()}`}
        badge={<RunBadge run={run} />}
        actions={mayChange && <RunActions key={`${run.id}/${live}`} run={run} />}
      >
        {!run.result?.error && run.summary}
      </PageHeader>
      <Problems result={run.result} />
      {live && <Progress run={run} />}
      <div className="columns">
        <Card title="What it measures">
          <Facts
            facts={{
              Head: run.head ? <CommitLine commit={run.head} /> : run.ref,
              Base: run.base && <CommitLine commit={run.base} />,
              Branch: run.branch,
              "Pull request": run.pull_request && `#${run.pull_request}`,
              Queued: (
                <>
                  <Age time={run.created_at} />, by{" "}
                  {run.parent_id ? (
                    <Link to={`/runs/${run.parent_id}`}>run {run.parent_id}</Link>
                  ) : (
                    CAUSES[run.cause]
                  )}
                  {run.trigger && ` (trigger ${run.trigger})`}
                </>
              ),
              Ended: typeof took === "number" && `${formatSeconds(took)} later`,
              Cost: costText(run),
              "Started again":
                run.lost_leases > 0 && `After losing ${counted(run.lost_leases, "lease")}`,
            }}
          />
        </Card>
        <Card title="Lease">
          {run.lease ? <LeaseFacts lease={run.lease} /> : <Empty>It has no hosts.</Empty>}
        </Card>
      </div>
      {run.comparisons.length > 0 && <Comparisons run={run} />}
      {isMember && <LogCard id={run.id} live={live} />}
    </>
  );
}

function LogCard({ id, live }: { id: number; live: boolean }) {
  return (
    <Card title="Log">
      <Loaded query={useRunLog(id, live)}>
        {({ text }) => (text ? <Log text={text} /> : <Empty>Nothing has been logged.</Empty>)}
      </Loaded>
    </Card>
  );
}

function Progress({ run }: { run: Run }) {
  const reached = STEPS.indexOf(run.state);
  return (
    <Card title="Progress">
      <ol className="steps">
        {STEPS.map((step, index) => (
          <li
            key={step}
            className={index < reached ? "done" : undefined}
            aria-current={index === reached ? "step" : undefined}
          >
            {step}
          </li>
        ))}
      </ol>
      <p role="status">{run.progress || "Waiting for its turn."}</p>
    </Card>
  );
}

function Comparisons({ run }: { run: Run }) {
  return (
    <Card title={run.kind === "bisection" ? "The bisection's path" : "Comparisons"}>
      <ol className="list">
        {run.comparisons.map(({ id, purpose, base, head, verdict, summary }) => (
          <li key={id} className="entry">
            {summary ? (
              <VerdictBadge verdict={verdict} />
            ) : isActive(run) ? (
              <Badge tone="live">measuring</Badge>
            ) : (
              <Badge tone="failed">unfinished</Badge>
            )}
            <div className="lines">
              <Link to={`/comparisons/${id}`}>{base ? PURPOSES[purpose] : "Measurement"}</Link>
              <p className="muted small">{summary}</p>
            </div>
            <span>
              {base && (
                <>
                  <Sha sha={base.sha} /> →{" "}
                </>
              )}
              <Sha sha={head.sha} />
            </span>
          </li>
        ))}
      </ol>
    </Card>
  );
}

/** Follows the end, unless the reader has scrolled away from it. */
function Log({ text }: { text: string }) {
  const ref = useRef<HTMLPreElement>(null);
  const atEnd = useRef(true);
  useLayoutEffect(() => {
    if (atEnd.current) ref.current?.scrollTo(0, ref.current.scrollHeight);
  }, [text]);
  return (
    <pre
      ref={ref}
      className="log"
      tabIndex={0}
      role="group"
      aria-label="The run's log"
      onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
        atEnd.current = scrollHeight - scrollTop - clientHeight < 8;
      }}
    >
      {text}
    </pre>
  );
}
