/** What the generator counted, and how far a scenario's rounds can be trusted. */

import type { ScenarioDetails } from "../api/types";
import { SIDE_LABELS, SIDES } from "../charts/figure";
import { counterRows } from "../format/counters";
import { counted, formatShare } from "../format/units";
import { Badge } from "./badges";
import { Card, Facts, Table } from "./layout";

const ROUNDS_NAMED = 8;

export function CountersCard({ sides }: Pick<ScenarioDetails, "sides">) {
  const present = SIDES.filter((side) => side in sides);
  const rows = counterRows(sides, present);
  if (!rows.length) return null;
  return (
    <Card title="Counters" note="Over all rounds. Those that stayed at zero are left out.">
      <Table label="Counters" columns={["Counter", ...present.map((side) => SIDE_LABELS[side])]}>
        {rows.map(({ name, label, values }) => (
          <tr key={name}>
            <th scope="row" className="wraps" title={name}>
              {label}
            </th>
            {values.map((value, index) => (
              <td key={index}>{value}</td>
            ))}
          </tr>
        ))}
      </Table>
    </Card>
  );
}

function roundsText(rounds: number[]): string {
  if (rounds.length > ROUNDS_NAMED) return `In ${counted(rounds.length, "round")}`;
  return `In round${rounds.length > 1 ? "s" : ""} ${rounds.join(", ")}`;
}

export function ValidityCard(props: { details: ScenarioDetails; method: Record<string, string> }) {
  const { problems, repeats, steal } = props.details;
  return (
    <Card
      title="Validity"
      controls={!problems.length && <Badge tone="good">no round was disturbed</Badge>}
    >
      <Facts
        facts={{
          ...props.method,
          Repeats: repeats > 0 && `${counted(repeats, "spoiled round")} made again`,
          Steal: `${formatShare(steal)} of CPU time, in the worst round`,
        }}
      />
      <ul className="list ruled">
        {problems.map(({ message, invalidates, rounds }, index) => (
          <li key={index} className="entry short">
            <Badge tone={invalidates ? "bad" : "warn"}>
              {invalidates ? "disturbed" : "warning"}
            </Badge>
            <div className="lines small">
              <p>{message}</p>
              <p className="muted">{roundsText(rounds)}</p>
            </div>
          </li>
        ))}
      </ul>
    </Card>
  );
}
