import { useState } from "react";
import { Link } from "react-router";

import { useSession } from "@/features/accounts/session";
import { mayChange } from "@/features/projects/project";
import { useProjects } from "@/features/projects/queries";
import type { FindingBrief, FindingState } from "@/shared/api/types";
import { usePagination, useQueryParams, useUrlChoice } from "@/shared/browser/url";
import { pluralize, unique } from "@/shared/format";
import { ActionButton } from "@/shared/forms";
import {
  Empty,
  Loaded,
  Notice,
  PageHeader,
  Pager,
  SearchBox,
  SegmentedControl,
  Select,
} from "@/shared/ui";
import { FindingList, findingTitle } from "./FindingList";
import { updateFinding, useFindings } from "./queries";
import { QuickTriage } from "./Triage";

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

export function FindingsPage() {
  const [query, change] = useQueryParams();
  const [state = "unresolved"] = useUrlChoice("state", KEYS);
  const project = query.get("project");
  const assignee = query.get("assignee");
  const search = (query.get("search") ?? "").slice(0, MAX_SEARCH);
  const page = usePagination(25);
  const filters = { state: state === "all" ? null : state, project, assignee, search };
  const findings = useFindings({ ...filters, ...page });
  const projects = useProjects().data?.items ?? [];
  const me = useSession().data?.username;
  const [decision, setDecision] = useState<Decision>();
  const filter = (name: string) => (value: string) => change({ [name]: value || null, page: null });
  const isMine = (finding: FindingBrief) =>
    projects.some((each) => each.name === finding.project && mayChange(each));
  const people = unique([me, assignee]).filter((name) => name != null);
  return (
    <>
      <PageHeader name="Findings">
        Regressions that repeated, each with the commit that did it.
      </PageHeader>
      <div className="row controls">
        <SegmentedControl label="State" value={state} options={STATES} onChange={filter("state")} />
        <Select
          label="Project"
          value={project ?? ""}
          options={[["", "All projects"], ...projects.map(({ name }) => name)]}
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
      {decision && <UndoNotice {...decision} onUndone={() => setDecision(undefined)} />}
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
              <p className="count muted small">{pluralize(count, "finding")}, newest first</p>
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

/** A triaged finding may drop out of the filtered list, so this reports the change and offers undo. */
function UndoNotice({ before, state, onUndone }: Decision & { onUndone: () => void }) {
  return (
    <Notice tone="good">
      <div className="row spread">
        <span>
          <Link to={`/findings/${before.id}`}>{findingTitle(before)}</Link> is now {state}.
        </span>
        {/* Accepting has moved the baseline, which reopening does not move back. */}
        {state !== "accepted" && (
          <ActionButton
            send={() => updateFinding(before.id, { state: before.state })}
            onDone={onUndone}
          >
            Undo
          </ActionButton>
        )}
      </div>
    </Notice>
  );
}
