import { useNavigate } from "react-router";

import { usePage, useView } from "../../address";
import { isBusy, mayChange } from "../../api/projects";
import { startRun, useRuns } from "../../api/runs";
import type { Project } from "../../api/types";
import { Command, Pager, Segments } from "../../components/controls";
import { Field, Form } from "../../components/forms";
import { Card } from "../../components/layout";
import { RunList } from "../../components/RunList";
import { Empty, Loaded } from "../../components/states";
import { hasRepository } from "../../format/projects";
import { Title, useShownProject } from "./ProjectFrame";

const FILTERS = [
  ["unfinished", "Under way"],
  ["regressed", "Regressed"],
  ["failed", "Failed"],
] as const;

export function RunsPage() {
  const project = useShownProject();
  const [query, change] = useView();
  const only = FILTERS.find(([key]) => key === query.get("only"))?.[0];
  const page = usePage(25);
  const runs = useRuns(project.name, { ...page, only }, isBusy(project));
  return (
    <div className="with-aside">
      <Title page="Runs" />
      <Card
        title="Runs"
        controls={
          <Segments
            label="Show"
            value={only ?? ""}
            options={[["", "All"], ...FILTERS]}
            onChange={(key) => change({ only: key || null, page: null })}
          />
        }
      >
        <Loaded query={runs}>
          {({ items, count }) => (
            <>
              {count === 0 && (only ? <Empty>There is no such run.</Empty> : <NoRuns />)}
              <RunList runs={items} />
              <Pager page={page} count={count} />
            </>
          )}
        </Loaded>
      </Card>
      {mayChange(project) && <NewRun project={project} />}
    </div>
  );
}

export function NoRuns() {
  const project = useShownProject();
  if (!mayChange(project)) return <Empty>None yet.</Empty>;
  return (
    <>
      <Empty>None yet. {hasRepository(project) ? "Push a commit, or ask" : "Ask"} for a run:</Empty>
      <Command text={`tailwatch run ${project.name}`} />
    </>
  );
}

function NewRun({ project }: { project: Project }) {
  const navigate = useNavigate();
  return (
    <Card title="New run">
      <Form
        submit="Start the run"
        send={(entries) =>
          startRun(project.name, {
            ref: entries.text("ref") || null,
            base: entries.text("base") || null,
            scenarios: entries.list("scenarios"),
          })
        }
        onDone={({ id }) => navigate(`/runs/${id}`)}
      >
        {hasRepository(project) && (
          <>
            <Field
              label="Head"
              name="ref"
              placeholder={project.branch}
              hint="A branch, tag or commit."
              wide
            />
            <Field label="Base" name="base" hint="If empty, its nearest measured ancestor." wide />
          </>
        )}
        <Field label="Scenarios" name="scenarios" hint="With commas between. If empty, all." wide />
      </Form>
    </Card>
  );
}
