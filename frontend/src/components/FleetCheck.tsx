import { api, bodyOf } from "../api/client";
import { isChecking } from "../api/fleets";
import type { FleetCheck } from "../api/types";
import { PAIRINGS } from "../format/metrics";
import { formatShare } from "../format/units";
import { Badge } from "./badges";
import { Action } from "./forms";
import { Card, Facts } from "./layout";
import { Empty, Notice } from "./states";

export function FleetCheckCard({ name, check }: { name: string; check: FleetCheck | null }) {
  const start = () =>
    bodyOf(api.POST("/api/v1/fleets/{name}/checks", { params: { path: { name } } }));
  return (
    <Card
      title="Noise"
      controls={
        check && isChecking(check) ? (
          <Badge tone="live">{check.state}</Badge>
        ) : (
          <Action send={start}>Check the fleet</Action>
        )
      }
    >
      {!check && (
        <Empty>
          A check takes a lease, lists what adds noise, and measures identical builds on it.
        </Empty>
      )}
      {check?.progress && <p role="status">{check.progress}</p>}
      {check?.error && (
        <Notice tone="bad">
          <pre>{check.error}</pre>
        </Notice>
      )}
      {check?.report && <Report report={check.report} />}
    </Card>
  );
}

function Report({
  report: { hosts, identical_builds },
}: {
  report: NonNullable<FleetCheck["report"]>;
}) {
  const resolutions = identical_builds.map(({ p50, resolution }): [string, string] => [
    `In ${PAIRINGS[p50.pairing]}`,
    resolution === null ? "No interval" : `Resolves a change of ${formatShare(resolution)} in p50`,
  ]);
  return (
    <>
      <Facts facts={Object.fromEntries(resolutions)} />
      <ul className="list ruled">
        {hosts.map(({ name, roles, machine_class, noise }) => (
          <li key={name} className="lines small">
            <p>
              <strong>{name}</strong>{" "}
              <span className="muted">
                {roles.join(" and ")} · {machine_class}
              </span>
            </p>
            {noise
              .filter(({ noisy }) => noisy)
              .map((source) => (
                <p key={source.name}>
                  {source.name}: {source.state}. <span className="muted">{source.advice}</span>
                </p>
              ))}
          </li>
        ))}
      </ul>
    </>
  );
}
