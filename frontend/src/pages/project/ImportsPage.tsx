import { Link, useNavigate } from "react-router";

import { usePage } from "../../address";
import { uploadResults, useImports } from "../../api/imports";
import { mayChange } from "../../api/projects";
import type { Project } from "../../api/types";
import { Command, Pager } from "../../components/controls";
import { type Entries, Field, Form, Tick } from "../../components/forms";
import { ImportBadge, ImportOutcome } from "../../components/imports";
import { Card } from "../../components/layout";
import { Empty, Loaded } from "../../components/states";
import { Age } from "../../components/text";
import { Title, useShownProject } from "./ProjectFrame";

export function ImportsPage() {
  const project = useShownProject();
  const page = usePage(25);
  return (
    <div className="with-aside">
      <Title page="Imports" />
      <Card title="Imports" note="Results that another tool measured. They are not measured again.">
        <Loaded query={useImports(project.name, page)}>
          {({ items, count }) => (
            <>
              {count === 0 && <NoImports project={project} />}
              <ul className="list">
                {items.map((source) => (
                  <li key={source.id} className="entry finding">
                    <ImportBadge state={source.state} />
                    <div className="lines">
                      <p>
                        <Link to={`/imports/${source.id}`}>
                          <strong>{source.filename || `Import ${source.id}`}</strong>
                        </Link>{" "}
                        <span className="muted small">
                          {source.format} · <Age time={source.created_at} />
                        </span>
                      </p>
                      <p className="small">{source.error || <ImportOutcome source={source} />}</p>
                    </div>
                  </li>
                ))}
              </ul>
              <Pager page={page} count={count} />
            </>
          )}
        </Loaded>
      </Card>
      {mayChange(project) && <Upload project={project} />}
    </div>
  );
}

function NoImports({ project }: { project: Project }) {
  if (!mayChange(project)) return <Empty>None yet.</Empty>;
  return (
    <>
      <Empty>None yet. Upload a file, or send one from CI:</Empty>
      <Command text={`tailwatch import results.json --project ${project.name}`} />
    </>
  );
}

function Upload({ project }: { project: Project }) {
  const navigate = useNavigate();
  const send = (entries: Entries) => {
    const percent = entries.number("threshold");
    return uploadResults(project.name, entries.file("file"), {
      commit: entries.text("commit"),
      scenario: entries.text("scenario"),
      format: entries.text("format"),
      threshold: percent === null ? undefined : percent / 100,
      alert: entries.isTicked("alert"),
    });
  };
  return (
    <Card title="Upload results">
      <Form adds submit="Import" send={send} onDone={({ id }) => navigate(`/imports/${id}`)}>
        <Field
          {...{ label: "File", name: "file", type: "file", required: true, wide: true }}
          hint="From k6, wrk, JMeter, go test and others, or a data.js. The format is recognised."
        />
        <Field
          {...{ label: "Commit", name: "commit", placeholder: project.branch, wide: true }}
          hint="The commit, tag or branch that was measured. A data.js names its own."
        />
        <Field
          {...{ label: "Scenario", name: "scenario", maxLength: 100, wide: true }}
          hint="One name for each workload. If empty, the format’s."
        />
        <Field
          {...{ label: "Threshold, in %", name: "threshold", placeholder: "5", wide: true }}
          {...{ type: "number", min: 0.01, step: "any" }}
          hint="The smallest change worth a finding."
        />
        <Field label="Format" name="format" hint="Only if it holds several tools’ output." wide />
        <Tick label="Send alerts about recent changes" name="alert" defaultChecked />
      </Form>
    </Card>
  );
}
