import { useState } from "react";

import { useTokens } from "../api/accounts";
import { api, bodyOf } from "../api/client";
import { useProjects } from "../api/projects";
import { useSession } from "../api/session";
import type { Token } from "../api/types";
import { Secret } from "../components/controls";
import { Action, ChoiceField, type Entries, Field, Form } from "../components/forms";
import { Card, PageHeader } from "../components/layout";
import { Empty, Loaded } from "../components/states";
import { formatTime } from "../format/time";

const SCOPES: Record<Token["scope"], string> = {
  read: "Read",
  write: "Start runs and triage",
  admin: "Administer",
};

export function AccountPage() {
  const user = useSession().data;
  return (
    <>
      <PageHeader name="Account">You are signed in as {user?.username}.</PageHeader>
      <div className="columns ragged">
        <Password exists={user?.has_password ?? true} />
        <Tokens />
      </div>
    </>
  );
}

function Password({ exists }: { exists: boolean }) {
  const [saved, setSaved] = useState(false);
  const send = (entries: Entries) => {
    setSaved(false);
    const body = { old: entries.exact("old"), new: entries.exact("new") };
    return bodyOf(api.PUT("/api/v1/session/password", { body }));
  };
  return (
    <Card
      title={exists ? "Change your password" : "Set a password"}
      note="This signs your other browsers out."
    >
      <Form
        adds
        submit="Save"
        send={send}
        onDone={() => setSaved(true)}
        aside={saved && <span role="status">Saved.</span>}
      >
        {exists && (
          <Field
            label="Old password"
            name="old"
            type="password"
            autoComplete="current-password"
            required
          />
        )}
        <Field
          label="New password"
          name="new"
          type="password"
          autoComplete="new-password"
          required
        />
      </Form>
    </Card>
  );
}

function Tokens() {
  const [secret, setSecret] = useState<string>();
  const projects = useProjects().data?.items ?? [];
  const issue = (entries: Entries) => {
    const body = {
      name: entries.text("name"),
      scope: entries.text("scope") as Token["scope"],
      project: entries.text("project") || null,
      days: entries.number("days"),
    };
    return bodyOf(api.POST("/api/v1/tokens", { body }));
  };
  return (
    <Card
      title="API tokens"
      note="For scripts and CI. A token never allows more than your own role does."
    >
      <Loaded query={useTokens()}>
        {(tokens) =>
          tokens.length ? (
            <ul className="list">
              {tokens.map((token) => (
                <TokenRow key={token.id} token={token} />
              ))}
            </ul>
          ) : (
            <Empty>You have none. Make one below.</Empty>
          )
        }
      </Loaded>
      {secret && <Secret about="Copy the token now. It is not shown again." text={secret} />}
      <h3 className="ruled">New token</h3>
      <Form adds submit="Make the token" send={issue} onDone={(token) => setSecret(token.secret)}>
        <Field label="Name" name="name" maxLength={100} required />
        <ChoiceField label="May" name="scope" options={SCOPES} />
        <ChoiceField
          label="Project"
          name="project"
          options={[["", "All of yours"], ...projects.map(({ name }) => [name, name] as const)]}
        />
        <Field
          label="Days until it expires"
          name="days"
          type="number"
          min={1}
          max={3650}
          placeholder="Never"
        />
      </Form>
    </Card>
  );
}

function TokenRow({
  token: { id, name, scope, project, expires_at, last_used_at },
}: {
  token: Token;
}) {
  const revoke = () =>
    bodyOf(api.DELETE("/api/v1/tokens/{token_id}", { params: { path: { token_id: id } } }));
  return (
    <li className="setting">
      <div className="lines">
        <strong>{name}</strong>
        <p className="muted small">
          {[
            SCOPES[scope],
            project ?? "All projects",
            expires_at && `Expires ${formatTime(expires_at)}`,
            last_used_at ? `Last used ${formatTime(last_used_at)}` : "Never used",
          ]
            .filter(Boolean)
            .join(" · ")}
        </p>
      </div>
      <Action send={revoke} about={name} warning="Whatever uses it stops working.">
        Revoke
      </Action>
    </li>
  );
}
