import { api, bodyOf } from "../../api/client";
import { useSecrets } from "../../api/projects";
import { Action, type Entries, Field, Form, TextField, Tick } from "../../components/forms";
import { Card } from "../../components/layout";
import { Empty, Loaded } from "../../components/states";
import { Age } from "../../components/text";
import type { SettingsProps } from "./SettingsPage";

const PATH = "/api/v1/projects/{name}/secrets/{secret}";
const SCOPES = [
  ["build", "For the build", "The setup, the build, and fetching an artifact."],
  ["target", "For the target", "Also its helpers, hooks and templates."],
  ["load", "For the load", "The requests’ headers."],
] as const;

export function SecretsCard({ project: { name }, mayEdit }: SettingsProps) {
  const of = (secret: string) => ({ path: { name, secret } });
  const store = (entries: Entries) => {
    const scopes = SCOPES.map(([scope]) => scope).filter((scope) => entries.isTicked(scope));
    if (!scopes.length) return Promise.reject(new Error("Tick what may get the secret."));
    const body = { value: entries.text("value"), scopes };
    return bodyOf(api.PUT(PATH, { params: of(entries.text("secret")), body }));
  };
  return (
    <Card
      title="Secrets"
      note="A spec uses one as ${{ secrets.NAME }}. Its value is never shown again, but whoever can push a commit can have it used."
    >
      <Loaded query={useSecrets(name)}>
        {(secrets) =>
          secrets.length ? (
            <ul className="list">
              {secrets.map((secret) => (
                <li key={secret.name} className="setting">
                  <p>
                    <strong>{secret.name}</strong>{" "}
                    <span className="muted small">
                      For the {secret.scopes.join(" and the ")}. Set{" "}
                      <Age time={secret.updated_at} />.
                    </span>
                  </p>
                  {mayEdit && (
                    <Action
                      send={() => bodyOf(api.DELETE(PATH, { params: of(secret.name) }))}
                      about={secret.name}
                      warning="Runs that need it will fail."
                    >
                      Remove
                    </Action>
                  )}
                </li>
              ))}
            </ul>
          ) : (
            <Empty>None yet. Add one if a build, a target or a load needs a credential.</Empty>
          )
        }
      </Loaded>
      {mayEdit && (
        <>
          <h3 className="ruled">Add or replace a secret</h3>
          <Form adds submit="Store the secret" send={store}>
            <Field label="Name" name="secret" pattern="[A-Za-z_]\w*" autoComplete="off" required />
            <TextField
              label="Value"
              name="value"
              rows={2}
              autoComplete="off"
              spellCheck={false}
              required
            />
            {SCOPES.map(([scope, label, hint]) => (
              <Tick key={scope} name={scope} {...{ label, hint }} />
            ))}
          </Form>
        </>
      )}
    </Card>
  );
}
