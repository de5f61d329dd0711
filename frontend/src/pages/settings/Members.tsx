import { useId } from "react";
import { Link } from "react-router";

import { useUsers } from "../../api/accounts";
import { api, bodyOf } from "../../api/client";
import { useMembers } from "../../api/projects";
import { useIsAdministrator } from "../../api/session";
import type { Role } from "../../api/types";
import { Action, ChoiceField, type Entries, Field, Form } from "../../components/forms";
import { Card } from "../../components/layout";
import { Empty, Loaded } from "../../components/states";
import type { SettingsProps } from "./SettingsPage";

const PATH = "/api/v1/projects/{name}/members/{username}";
const ROLES: Record<Role, string> = {
  viewer: "Viewer",
  maintainer: "Maintainer",
  administrator: "Administrator",
};

export function MembersCard({ project: { name }, mayEdit }: SettingsProps) {
  const managesUsers = useIsAdministrator();
  const users = useUsers(managesUsers).data ?? [];
  const list = useId();
  const of = (username: string) => ({ path: { name, username } });
  const grant = (entries: Entries) =>
    bodyOf(
      api.PUT(PATH, {
        params: of(entries.text("username")),
        body: { role: entries.text("role") as Role },
      }),
    );
  return (
    <Card
      title="Members"
      note="A viewer reads, a maintainer also starts runs and triages, and an administrator also changes settings."
    >
      <Loaded query={useMembers(name)}>
        {({ items }) =>
          items.length ? (
            <ul className="list">
              {items.map(({ username, role }) => (
                <li key={username} className="setting">
                  <p>
                    <strong>{username}</strong> <span className="chip">{role}</span>
                  </p>
                  {mayEdit && (
                    <Action
                      send={() => bodyOf(api.DELETE(PATH, { params: of(username) }))}
                      about={username}
                      warning="They lose their access."
                    >
                      Remove
                    </Action>
                  )}
                </li>
              ))}
            </ul>
          ) : (
            <Empty>None yet. Give a user a role below.</Empty>
          )
        }
      </Loaded>
      {mayEdit && (
        <>
          <h3 className="ruled">Give or change a role</h3>
          <Form
            adds
            submit="Give the role"
            send={grant}
            aside={
              managesUsers && (
                <Link className="small" to="/users">
                  Add a user
                </Link>
              )
            }
          >
            <Field label="Username" name="username" list={list} autoComplete="off" required />
            <ChoiceField label="Role" name="role" options={ROLES} />
          </Form>
          <datalist id={list}>
            {users.map(({ username }) => (
              <option key={username} value={username} />
            ))}
          </datalist>
        </>
      )}
    </Card>
  );
}
