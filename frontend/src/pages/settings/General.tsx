import { useState } from "react";

import { useFleets } from "../../api/fleets";
import { changeProject, useStoredSpec } from "../../api/projects";
import { useIsAdministrator } from "../../api/session";
import { ChoiceField, type Entries, Field, Form, Tick } from "../../components/forms";
import { Card, Facts } from "../../components/layout";
import { CredentialFields } from "../../components/repository";
import { EXAMPLE_SPEC, SpecEditor } from "../../components/SpecEditor";
import { Empty, Loaded } from "../../components/states";
import { hasRepository } from "../../format/projects";
import { shortSha } from "../../format/units";
import type { SettingsProps } from "./SettingsPage";

const HOURS = { type: "number", min: 0, step: "any", required: true };

export function GeneralCard({ project, mayEdit }: SettingsProps) {
  const choosesFleet = useIsAdministrator();
  const baseline = project.baseline && shortSha(project.baseline.sha);
  if (!mayEdit) {
    return (
      <Card title="General">
        <Facts
          facts={{
            Fleet: project.fleet,
            Baseline: baseline,
            "Open to": project.public ? "Anyone" : "Members",
          }}
        />
      </Card>
    );
  }
  const send = (entries: Entries) =>
    changeProject(project.name, {
      fleet: entries.text("fleet") || null,
      baseline: entries.text("baseline") || null,
      baseline_check_hours: entries.number("baseline_check_hours"),
      stall_hours: entries.number("stall_hours"),
      public: entries.isTicked("public"),
    });
  return (
    <Card title="General">
      <Form submit="Save" send={send}>
        {choosesFleet && <FleetField present={project.fleet} />}
        <Field
          label="Stall alert, in hours"
          name="stall_hours"
          hint="Without results. 0 is off."
          defaultValue={project.stall_hours}
          {...HOURS}
        />
        {hasRepository(project) && (
          <>
            <Field
              label="Creep check, in hours"
              name="baseline_check_hours"
              hint="Tip against baseline. 0 is off."
              defaultValue={project.baseline_check_hours}
              {...HOURS}
            />
            <Field
              label="Move the baseline to"
              name="baseline"
              pattern="[0-9a-f]{7,64}"
              placeholder={baseline ?? ""}
              hint="A measured commit’s hash."
            />
          </>
        )}
        <Tick
          label="Public"
          name="public"
          hint="Anyone can read its results, but not its logs or settings."
          defaultChecked={project.public}
        />
      </Form>
    </Card>
  );
}

function FleetField({ present }: { present: string }) {
  const names = new Set([present, ...(useFleets().data ?? []).map(({ name }) => name)]);
  return (
    <ChoiceField
      label="Fleet"
      name="fleet"
      options={[...names].map((name) => [name, name] as const)}
      defaultValue={present}
    />
  );
}

export function RepositoryCard({ project, mayEdit }: SettingsProps) {
  const [address, setAddress] = useState(project.repository);
  const mayMove = useIsAdministrator();
  if (!mayEdit || !hasRepository(project)) return null;
  // The same address sent again would drop the credentials.
  const moved = address.trim() !== project.repository;
  const send = (entries: Entries) =>
    changeProject(project.name, {
      repository: moved ? address.trim() : null,
      branch: entries.text("branch"),
      token: entries.text("token") || null,
      deploy_key: entries.text("deploy_key") || null,
    });
  return (
    <Card
      title="Repository"
      note={
        moved
          ? "A new address drops the old credentials."
          : "Credentials left empty stay as they are."
      }
    >
      <Form submit="Save" send={send}>
        <Field
          label="Address"
          value={address}
          onChange={({ target }) => setAddress(target.value)}
          readOnly={!mayMove}
          required
          wide
        />
        <Field label="Branch" name="branch" defaultValue={project.branch} required />
        <CredentialFields address={address} />
      </Form>
    </Card>
  );
}

export function SpecCard({ project }: SettingsProps) {
  return useIsAdministrator() && <StoredSpec name={project.name} />;
}

function StoredSpec({ name }: { name: string }) {
  const [edited, setEdited] = useState<string>();
  return (
    <Card
      title="Stored spec"
      note="It serves for commits that have no tailwatch.yml. Empty it to remove it."
    >
      <Loaded query={useStoredSpec(name)}>
        {({ spec }) =>
          spec || edited !== undefined ? (
            <Form
              submit="Save"
              send={() =>
                changeProject(name, { spec: (edited ?? spec).trim() && (edited ?? spec) })
              }
            >
              <SpecEditor text={edited ?? spec} onChange={setEdited} />
            </Form>
          ) : (
            <div className="row spread">
              <Empty>There is none.</Empty>
              <button onClick={() => setEdited(EXAMPLE_SPEC)}>Write one</button>
            </div>
          )
        }
      </Loaded>
    </Card>
  );
}
