import type { ScenarioDetails } from "../api/types";
import { SIDE_LABELS, sidesWith } from "../charts/figure";
import { counted, formatCount, formatValue } from "../format/units";
import { Card, Table } from "./layout";

const SHOWN = 5;

export function TracesCard({ sides }: Pick<ScenarioDetails, "sides">) {
  const present = sidesWith(sides, ({ traces }) => traces);
  if (!present.length) return null;
  const total = (name: "sampled" | "exported" | "dropped") =>
    present.reduce((sum, [, traces]) => sum + traces[name], 0);
  const dropped = total("dropped") ? `, and ${formatCount(total("dropped"))} could not be` : "";
  return (
    <Card
      title="Slowest traces"
      note={`Of ${counted(total("sampled"), "traced request")}, ${formatCount(total("exported"))} were exported${dropped}.`}
    >
      <Table
        label="Slowest traces"
        columns={["Trace id", "Side", "Request", "Status", "Latency", "Round"]}
      >
        {present.toReversed().flatMap(([side, { slowest }]) =>
          slowest.slice(0, SHOWN).map((trace) => (
            <tr key={`${side} ${trace.trace_id}`}>
              <th scope="row">
                <code>{trace.trace_id}</code>
              </th>
              <td>{SIDE_LABELS[side]}</td>
              <td>{trace.name}</td>
              <td>{trace.status ?? "no reply"}</td>
              <td>{formatValue(trace.latency_ns, "ns")}</td>
              <td>{trace.round}</td>
            </tr>
          )),
        )}
      </Table>
    </Card>
  );
}
