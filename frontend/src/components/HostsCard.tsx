import type { ScenarioTrials } from "../api/types";
import { formatValue } from "../format/units";
import { Card, Table } from "./layout";

const COLUMNS = ["Host", "Side", "Sent", "Succeeded", "Not sent", "p50", "p99"];

/** One host's figures only repeat the totals. */
export function HostsCard({ trials: { hosts, scenario } }: { trials: ScenarioTrials }) {
  if (new Set(hosts.map(({ host }) => host)).size < 2) return null;
  return (
    <Card
      title="Generator hosts"
      note={`Each host's own share of ${scenario}, over all rounds. Verdicts use their merged histograms.`}
    >
      <Table label="Figures of each generator host" columns={COLUMNS}>
        {hosts.map((each) => (
          <tr key={`${each.host}/${each.side}`}>
            <th scope="row">{each.host}</th>
            <td>{each.side}</td>
            <td>{each.sent.toLocaleString("en-US")}</td>
            <td>{each.succeeded.toLocaleString("en-US")}</td>
            <td>{each.unsent.toLocaleString("en-US")}</td>
            <td>{formatValue(each.p50_ns, "ns")}</td>
            <td>{formatValue(each.p99_ns, "ns")}</td>
          </tr>
        ))}
      </Table>
    </Card>
  );
}
