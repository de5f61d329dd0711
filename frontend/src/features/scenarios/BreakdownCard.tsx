import type { Sides } from "@/shared/api/types";
import { useUrlChoice } from "@/shared/browser/url";
import { Chart } from "@/shared/charts/Chart";
import { formatCount, formatValue, SIDE_LABELS, SIDES } from "@/shared/format";
import { Badge, Card, SegmentedControl, Table } from "@/shared/ui";
import { breakdownFigure, hotSpot } from "./breakdownFigure";

const SPLITS = ["host", "worker", "load"];

/** Shown only where the load came from more than one host, worker or load. */
export function BreakdownCard({ sides }: { sides: Sides }) {
  const present = SIDES.filter((side) => side in sides);
  const [side = "head", chooseSide] = useUrlChoice("side", present.toReversed());
  const bySplit = sides[side]?.shares ?? {};
  const splits = SPLITS.filter((name) => name in bySplit);
  const [split, chooseSplit] = useUrlChoice("by", splits);
  const shares = (split && bySplit[split]) || [];
  if (!split) return null;
  const hot = hotSpot(shares);
  return (
    <Card
      title={`Latency by ${split}`}
      note={
        hot
          ? `The ${hot.percentile} of ${hot.name} is ${hot.ratio.toFixed(1)} times that of the others.`
          : `No ${split} stands out from the others.`
      }
      controls={
        <>
          <SegmentedControl
            label="Split"
            value={split}
            options={splits.map((each) => [each, `By ${each}`])}
            onChange={chooseSplit}
          />
          <SegmentedControl
            label="Side"
            value={side}
            options={present.map((each) => [each, SIDE_LABELS[each]])}
            onChange={chooseSide}
          />
        </>
      }
    >
      <div className="columns ragged">
        <Chart
          draw={(palette) => breakdownFigure(shares, palette)}
          label={`Latency by percentile, for each ${split}`}
        />
        <Table
          label={`Each ${split}`}
          columns={["From", "Sent", "Failed", "Not sent", "p50", "p99"]}
        >
          {shares.map(({ name, sent, succeeded, unsent, p50_ns, p99_ns }) => (
            <tr key={name}>
              <th scope="row">
                {name} {name === hot?.name && <Badge tone="bad">hot spot</Badge>}
              </th>
              <td>{formatCount(sent)}</td>
              <td>{formatCount(sent - succeeded)}</td>
              <td>{formatCount(unsent)}</td>
              <td>{formatValue(p50_ns, "ns")}</td>
              <td>{formatValue(p99_ns, "ns")}</td>
            </tr>
          ))}
        </Table>
      </div>
    </Card>
  );
}
