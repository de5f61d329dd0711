import type { Sides } from "@/shared/api/types";
import { formatCount, formatValue, pluralize, SIDE_LABELS, sidesWith } from "@/shared/format";
import { Card, Row, Table } from "@/shared/ui";

const SHOWN = 5;

export function TracesCard({ sides }: { sides: Sides }) {
  const present = sidesWith(sides, ({ traces }) => traces);
  if (!present.length) return null;
  const total = (name: "sampled" | "exported" | "dropped") =>
    present.reduce((sum, [, traces]) => sum + traces[name], 0);
  const dropped = total("dropped") ? `, and ${formatCount(total("dropped"))} could not be` : "";
  return (
    <Card
      title="Slowest traces"
      note={`Of ${pluralize(total("sampled"), "traced request")}, ${formatCount(total("exported"))} were exported${dropped}.`}
    >
      <Table
        label="Slowest traces"
        columns={["Trace id", "Side", "Request", "Status", "Latency", "Round"]}
      >
        {present.toReversed().flatMap(([side, { slowest }]) =>
          slowest.slice(0, SHOWN).map((trace) => (
            <Row key={`${side} ${trace.trace_id}`} header={<code>{trace.trace_id}</code>}>
              <td>{SIDE_LABELS[side]}</td>
              <td>{trace.name}</td>
              <td>{trace.status ?? "no reply"}</td>
              <td>{formatValue(trace.latency_ns, "ns")}</td>
              <td>{trace.round}</td>
            </Row>
          )),
        )}
      </Table>
    </Card>
  );
}
