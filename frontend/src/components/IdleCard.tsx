import type { IdleFigures, ScenarioDetails } from "../api/types";
import { SIDE_LABELS, sidesWith } from "../charts/figure";
import { formatCount, formatValue } from "../format/units";
import { Card, Table } from "./layout";

const ROWS: [string, (idle: IdleFigures) => string][] = [
  ["Held at the end", ({ held, wanted }) => `${formatCount(held)} of ${formatCount(wanted)}`],
  ["Resident memory for each", (idle) => formatValue(idle.rss_per_connection, "bytes")],
  ["Virtual size for each", (idle) => formatValue(idle.vsz_per_connection, "bytes")],
  ["Opened", (idle) => formatCount(idle.opened)],
  ["Reopened after the target closed them", (idle) => formatCount(idle.reopened)],
  ["Timed out", (idle) => formatCount(idle.timed_out)],
  ["Failed", (idle) => formatCount(idle.failed)],
  ["p50 connect time", (idle) => formatValue(idle.connect_p50_ns, "ns")],
  ["p99 connect time", (idle) => formatValue(idle.connect_p99_ns, "ns")],
];

export function IdleCard({ sides }: Pick<ScenarioDetails, "sides">) {
  const present = sidesWith(sides, ({ idle }) => idle);
  if (!present.length) return null;
  return (
    <Card title="Idle connections" note="In the median trial. The memory is the target's.">
      <Table
        label="Idle connections"
        columns={["Figure", ...present.map(([side]) => SIDE_LABELS[side])]}
      >
        {ROWS.map(([label, text]) => (
          <tr key={label}>
            <th scope="row" className="wraps">
              {label}
            </th>
            {present.map(([side, idle]) => (
              <td key={side}>{text(idle)}</td>
            ))}
          </tr>
        ))}
      </Table>
    </Card>
  );
}
