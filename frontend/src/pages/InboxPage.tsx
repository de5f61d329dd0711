import { useState } from "react";
import { Link } from "react-router";

import { useChoice, usePage, useView } from "../address";
import { triage, useFindings } from "../api/findings";
import { mayChange, useProjects } from "../api/projects";
import { useSession } from "../api/session";
import type { FindingBrief, FindingState } from "../api/types";
import { Pager, SearchBox, Segments, Select } from "../components/controls";
import { FindingList, findingTitle } from "../components/FindingList";
import { Action } from "../components/forms";
import { PageHeader } from "../components/layout";
import { Empty, Loaded, Notice } from "../components/states";
import { QuickTriage } from "../components/Triage";
import { counted } from "../format/units";

const STATES = {
  unresolved: "To triage",
  accepted: "Accepted",
  fixed: "Fixed",
  false: "False",
  all: "All",
};
const KEYS = Object.keys(STATES) as (keyof typeof STATES)[];
const MAX_SEARCH = 200;

interface Decision {
  before: FindingBrief;
  state: FindingState;
}

export function InboxPage() {
  const [query, change] = useView();
  const [state = "unresolved"] = useChoice("state", KEYS, String);
  const [project, assignee] = [query.get("project"), query.get("assignee")];
  const search = (query.get("search") ?? "").slice(0, MAX_SEARCH);
  const page = usePage(25);
  const filters = { state: state === "all" ? null : state, project, assignee, search };
  const findings = useFindings({ ...filters, ...page });
  const projects = useProjects().data?.items ?? [];
  const me = useSession().data?.username;
  const [decision, setDecision] = useState<Decision>();
  const filter = (name: string) => (value: string) => change({ [name]: value || null, page: null });
  const isMine = (finding: FindingBrief) =>
    projects.some((each) => each.name === finding.project && mayChange(each));
  const people = [...new Set([me, assignee])].filter((name) => name != null);
  return (
    <>
      <PageHeader name="Findings">
        Regressions that repeated, each with the commit that did it.
      </PageHeader>
      <div className="row controls">
        <Segments
          label="State"
          value={state}
          options={Object.entries(STATES)}
          onChange={filter("state")}
        />
        <Select
          label="Project"
          value={project ?? ""}
          options={[["", "All projects"], ...projects.map(({ name }) => [name, name] as const)]}
          onChange={filter("project")}
        />
        <Select
          label="Assignee"
          value={assignee ?? ""}
          options={[
            ["", "Any assignee"],
            ...people.map((name) => [name, `Assigned to ${name}`] as const),
          ]}
          onChange={filter("assignee")}
        />
        <SearchBox
          label="Commit, subject or author"
          value={search}
          maxLength={MAX_SEARCH}
          onChange={filter("search")}
        />
      </div>
      {decision && <Decided {...decision} onUndone={() => setDecision(undefined)} />}
      <Loaded query={findings} page>
        {({ items, count }) => (
          <section className="card" aria-label="Findings">
            {count === 0 ? (
              <Empty>
                {project || assignee || search || !["unresolved", "all"].includes(state) ? (
                  <>
                    No finding matches. <Link to="/findings?state=all">See them all</Link>.
                  </>
                ) : (
                  "Nothing to triage. A regression appears here once it has repeated."
                )}
              </Empty>
            ) : (
              <p className="count muted small">{counted(count, "finding")}, newest first</p>
            )}
            <FindingList
              nameProjects
              findings={items}
              actions={(finding) =>
                isMine(finding) && (
                  <QuickTriage
                    finding={finding}
                    onDone={(before, state) => setDecision({ before, state })}
                  />
                )
              }
            />
            <Pager page={page} count={count} />
          </section>
        )}
      </Loaded>
    </>
  );
}

/** The row may have left the list, so this says where it went. */
function Decided({ before, state, onUndone }: Decision & { onUndone: () => void }) {
  return (
    <Notice tone="good">
      <div className="row spread">
        <span>
          <Link to={`/findings/${before.id}`}>{findingTitle(before)}</Link> is now {state}.
        </span>
        {/* Accepting has moved the baseline, which reopening does not move back. */}
        {state !== "accepted" && (
          <Action send={() => triage(before.id, { state: before.state })} onDone={onUndone}>
            Undo
          </Action>
        )}
      </div>
    </Notice>
  );
}
