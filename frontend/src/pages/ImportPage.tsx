import { Link } from "react-router";

import { trendsAddress, useId, useView } from "../address";
import { useImport, useImportedResults } from "../api/imports";
import type { Import, ImportedBatch } from "../api/types";
import { Disclosure } from "../components/controls";
import { ImportBadge, ImportOutcome } from "../components/imports";
import { Card, PageHeader, Table } from "../components/layout";
import { Loaded, Notice } from "../components/states";
import { Age, CommitLine, Sha } from "../components/text";
import { inOrder, metricNamed } from "../format/metrics";
import { counted, formatValue } from "../format/units";

const MAX_ROWS = 1000;

export function ImportPage() {
  return (
    <Loaded query={useImport(useId())} page>
      {(source) => (
        <>
          <PageHeader
            name={`Import ${source.id}`}
            project={source.project}
            heading={source.filename || undefined}
            badge={<ImportBadge state={source.state} />}
          >
            Read as {source.format} <Age time={source.created_at} />.{" "}
            <ImportOutcome source={source} />
          </PageHeader>
          {source.error && <Notice tone="bad">{source.error}</Notice>}
          <Warnings source={source} />
          {source.finding_ids.length > 0 && <Findings ids={source.finding_ids} />}
          {source.state === "finished" && <Results source={source} />}
        </>
      )}
    </Loaded>
  );
}

function Warnings({ source: { warnings, missing_commits } }: { source: Import }) {
  if (!warnings.length) return null;
  return (
    <Notice tone="warn">
      {warnings.map((warning, index) => (
        <p key={index}>{warning}</p>
      ))}
      {missing_commits.length > 0 && (
        <Disclosure name="missing" summary="The commits that were left out">
          {() => (
            <p className="row">
              {missing_commits.map((sha) => (
                <Sha key={sha} sha={sha} />
              ))}
            </p>
          )}
        </Disclosure>
      )}
    </Notice>
  );
}

function Findings({ ids }: { ids: number[] }) {
  return (
    <Card title={counted(ids.length, "new finding")} note="None of them was measured again.">
      <p className="row">
        {ids.map((id) => (
          <Link key={id} to={`/findings/${id}`}>
            Finding {id}
          </Link>
        ))}
      </p>
    </Card>
  );
}

function Results({ source }: { source: Import }) {
  const [query] = useView();
  return (
    <Loaded query={useImportedResults(source, query.get("commit") ?? undefined)}>
      {(batches) =>
        batches.map((batch, index) => <Batch key={index} project={source.project} batch={batch} />)
      }
    </Loaded>
  );
}

function Batch({ project, batch }: { project: string; batch: ImportedBatch }) {
  const { scenario, tool } = batch;
  const all = batch.results.flatMap(({ metrics }) => Object.values(metrics));
  const values = new Map(all.map(({ metric, value }) => [metric, value]));
  const rows = inOrder([...values.keys()]);
  return (
    <Card
      title={`Scenario ${scenario}, measured by ${tool}`}
      note={
        <>
          <CommitLine commit={batch.commit} />
          {rows.length > MAX_ROWS && ` The first ${counted(MAX_ROWS, "value")}.`}
        </>
      }
    >
      <Table label={`Values of ${scenario}`} columns={["Metric", "Value"]}>
        {rows.slice(0, MAX_ROWS).map((metric) => (
          <tr key={metric}>
            <th scope="row" className="wraps">
              <Link to={trendsAddress(project, { scenario, metric, tool, around: batch.depth })}>
                {metricNamed(metric).label}
              </Link>
            </th>
            <td>{formatValue(values.get(metric), metricNamed(metric).unit)}</td>
          </tr>
        ))}
      </Table>
    </Card>
  );
}
