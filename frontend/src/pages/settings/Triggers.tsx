import { useState } from "react";

import { useView } from "../../address";
import { api, bodyOf } from "../../api/client";
import { useTriggers } from "../../api/projects";
import type { Project, Trigger } from "../../api/types";
import { Action, ChoiceField, type Entries, Field, Form } from "../../components/forms";
import { Card } from "../../components/layout";
import { Empty, Loaded } from "../../components/states";
import { hasRepository } from "../../format/projects";
import { EVENTS, triggerText } from "../../format/triggers";
import type { SettingsProps } from "./SettingsPage";

const PATH = "/api/v1/projects/{name}/triggers/{trigger}";
const POLICIES = { every: "Every commit", newest: "Only the newest" };

export function TriggersCard({ project, mayEdit }: SettingsProps) {
  const [query, change] = useView();
  const remove = (trigger: string) =>
    bodyOf(api.DELETE(PATH, { params: { path: { name: project.name, trigger } } }));
  return (
    <Card title="Triggers" note="Rules that queue runs.">
      <Loaded query={useTriggers(project.name)}>
        {(triggers) => {
          const edited = triggers.find(({ name }) => name === query.get("edit"));
          return (
            <>
              {!triggers.length && <Empty>None, so runs start only on request.</Empty>}
              <ul className="list">
                {triggers.map((trigger) => (
                  <li key={trigger.name} className="setting">
                    <div className="lines">
                      <strong>{trigger.name}</strong>
                      <p className="muted small">{triggerText(trigger, project.branch)}</p>
                    </div>
                    {mayEdit && (
                      <div className="row buttons">
                        <button
                          aria-label={`Edit: ${trigger.name}`}
                          aria-pressed={trigger === edited}
                          onClick={() => change({ edit: trigger === edited ? null : trigger.name })}
                        >
                          Edit
                        </button>
                        <Action
                          send={() => remove(trigger.name)}
                          about={trigger.name}
                          warning="Its queued runs are cancelled."
                        >
                          Remove
                        </Action>
                      </div>
                    )}
                  </li>
                ))}
              </ul>
              {mayEdit && (
                <TriggerForm
                  key={edited?.name}
                  {...{ project, edited }}
                  taken={triggers.map(({ name }) => name)}
                  onDone={() => change({ edit: null })}
                />
              )}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

interface FormProps {
  project: Project;
  edited?: Trigger;
  taken: string[];
  onDone: () => void;
}

function TriggerForm({ project, edited, taken, onDone }: FormProps) {
  const [event, setEvent] = useState(edited?.event ?? "schedule");
  const inGit = hasRepository(project);
  const send = (entries: Entries) => {
    const trigger = entries.text("name");
    // The server would replace it without a word.
    if (!edited && taken.includes(trigger))
      throw new Error(`There is already a trigger ${trigger}.`);
    const body = {
      event,
      cron: entries.text("cron"),
      time_zone: entries.text("time_zone") || "UTC",
      commits: (entries.text("commits") || edited?.commits || "every") as Trigger["commits"],
      ...{
        refs: entries.list("refs"),
        paths: entries.list("paths"),
        scenarios: entries.list("scenarios"),
      },
      ...{ budget_seconds: entries.number("budget_seconds"), fleet: edited?.fleet },
    };
    return bodyOf(api.PUT(PATH, { params: { path: { name: project.name, trigger } }, body }));
  };
  return (
    <>
      <h3 className="ruled">{edited ? `Edit ${edited.name}` : "New trigger"}</h3>
      <Form
        adds
        submit={edited ? "Save the trigger" : "Add the trigger"}
        send={send}
        onDone={() => {
          setEvent("schedule");
          onDone();
        }}
      >
        <Field
          label="Name"
          name="name"
          defaultValue={edited?.name}
          readOnly={Boolean(edited)}
          pattern="[A-Za-z0-9][\w.\-]{0,63}"
          placeholder="nightly"
          required
        />
        <ChoiceField
          label="On"
          options={inGit ? EVENTS : { schedule: EVENTS.schedule }}
          value={event}
          onChange={({ target }) => setEvent(target.value as Trigger["event"])}
        />
        {event === "schedule" && (
          <>
            <Field
              label="Schedule"
              name="cron"
              defaultValue={edited?.cron}
              placeholder="30 2 * * 1-5"
              hint="Cron’s five fields."
              required
            />
            <Field
              label="Time zone"
              name="time_zone"
              defaultValue={edited?.time_zone ?? Intl.DateTimeFormat().resolvedOptions().timeZone}
            />
          </>
        )}
        {event === "push" && (
          <ChoiceField
            label="Measure"
            name="commits"
            options={POLICIES}
            defaultValue={edited?.commits}
          />
        )}
        {inGit && (
          <>
            <Field
              label={event === "tag" ? "Tags" : "Branches"}
              name="refs"
              defaultValue={edited?.refs.join(", ")}
              hint="Patterns. ! excludes."
            />
            <Field
              label="Paths"
              name="paths"
              defaultValue={edited?.paths.join(", ")}
              placeholder="src/**"
              hint="Only if one changed."
            />
          </>
        )}
        <Field
          label="Scenarios"
          name="scenarios"
          defaultValue={edited?.scenarios.join(", ")}
          hint="If empty, all."
        />
        <Field
          label="Seconds a scenario"
          name="budget_seconds"
          type="number"
          min={1}
          step="any"
          defaultValue={edited?.budget_seconds ?? ""}
          hint="If empty, the spec’s."
        />
      </Form>
    </>
  );
}
