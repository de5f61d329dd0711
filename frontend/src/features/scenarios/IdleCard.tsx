import type { IdleFigures, Sides } from "@/shared/api/types";
import { formatCount, formatValue, SIDE_LABELS, sidesWith } from "@/shared/format";
import { Card, Row, Table } from "@/shared/ui";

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

export function IdleCard({ sides }: { sides: Sides }) {
  const present = sidesWith(sides, ({ idle }) => idle);
  if (!present.length) return null;
  return (
    <Card title="Idle connections" note="In the median trial. The memory is the target's.">
      <Table
        label="Idle connections"
        columns={["Figure", ...present.map(([side]) => SIDE_LABELS[side])]}
      >
        {ROWS.map(([label, text]) => (
          <Row key={label} header={label} wraps>
            {present.map(([side, idle]) => (
              <td key={side}>{text(idle)}</td>
            ))}
          </Row>
        ))}
      </Table>
    </Card>
  );
}
