import { useMutation, useQueryClient } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";

import { api, bodyOf } from "../api/client";
import { useMayChange, useMembers } from "../api/queries";
import { useSession } from "../api/session";
import type { Finding, HistoryEntry, Triage } from "../api/types";
import { Card } from "./layout";
import { Notice } from "./states";
import { Age } from "./text";

const STATES: Record<Finding["state"], string> = {
  open: "Open",
  acknowledged: "Acknowledged",
  accepted: "Accepted",
  fixed: "Fixed",
  false: "False",
};

export function TriageCard({ finding, history }: { finding: Finding; history: HistoryEntry[] }) {
  return (
    <Card title="Triage">
      {useMayChange(finding.project) && <TriageForm finding={finding} />}
      <ol className="list history" aria-label="History">
        {history.toReversed().map((entry, index) => (
          <li key={history.length - index} className="row spread small">
            <span>
              <strong>{entry.user ?? "Tailwatch"}</strong> {described(entry)}
            </span>
            <span className="muted">
              <Age time={entry.created_at} />
            </span>
          </li>
        ))}
      </ol>
    </Card>
  );
}

function described({ kind, value }: HistoryEntry): ReactNode {
  if (kind === "state") return value === "open" ? "opened it." : `marked it ${value}.`;
  if (kind === "assignee") return value ? `assigned it to ${value}.` : "removed the assignee.";
  if (kind === "link") return value ? `linked it to ${value}` : "removed the link.";
  return <>noted: {value}</>;
}

function TriageForm({ finding }: { finding: Finding }) {
  const client = useQueryClient();
  // Only what was edited is sent, so that a colleague's change meanwhile is kept.
  const [edits, setEdits] = useState<Partial<Triage>>({});
  const me = useSession().data?.username;
  const members = useMembers(finding.project).data?.items.map((each) => each.username) ?? [];
  const people = [...new Set([me, finding.assignee, ...members])].filter((each) => each != null);
  const save = useMutation({
    mutationFn: () =>
      bodyOf(
        api.PATCH("/api/v1/findings/{finding_id}", {
          params: { path: { finding_id: finding.id } },
          body: { note: "", ...edits },
        }),
      ),
    onSuccess(saved) {
      client.setQueryData(["finding", finding.id], saved);
      setEdits({});
    },
  });
  const field = (name: keyof Triage, saved: string | null | undefined) => ({
    value: edits[name] ?? saved ?? "",
    onChange: ({ target }: { target: { value: string } }) =>
      setEdits({ ...edits, [name]: target.value }),
  });
  return (
    <form
      className="fields"
      onSubmit={(event) => {
        event.preventDefault();
        if (!save.isPending) save.mutate();
      }}
    >
      <label>
        State
        <select {...field("state", finding.state)}>
          {Object.entries(STATES).map(([state, text]) => (
            <option key={state} value={state}>
              {text}
            </option>
          ))}
        </select>
      </label>
      <label>
        Assignee
        <select {...field("assignee", finding.assignee)}>
          <option value="">Nobody</option>
          {people.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      <label>
        Link
        <input type="url" placeholder="https://" {...field("link", finding.link)} />
      </label>
      <label className="wide">
        Note
        <textarea rows={2} maxLength={10_000} {...field("note", "")} />
      </label>
      <div className="wide row">
        <button disabled={Object.keys(edits).length === 0}>Save</button>
        {edits.state === "accepted" && <span className="small">This moves the baseline here.</span>}
        {save.error && <Notice tone="bad">{save.error.message}</Notice>}
      </div>
    </form>
  );
}
