import { useMemo } from "react";

import { useChoice } from "../address";
import type { ScenarioDetails, Share } from "../api/types";
import { Chart, usePalette } from "../charts/Chart";
import { hotSpot, sharesFigure } from "../charts/shares";
import { formatCount, formatValue } from "../format/units";
import { Badge } from "./badges";
import { Segments } from "./controls";
import { Card, Table } from "./layout";

const SPLITS = ["host", "worker", "load"];
const SIDE_LABELS = new Map([
  ["head", "Head"],
  ["base", "Base"],
]);
const NONE: Share[] = [];

/** Shown only where the load came from more than one host, worker or load. */
export function SharesCard({ sides }: Pick<ScenarioDetails, "sides">) {
  const present = [...SIDE_LABELS].filter(([name]) => name in sides);
  const [[side] = ["head"], chooseSide] = useChoice("side", present, ([name]) => name);
  const bySplit = sides[side]?.shares ?? {};
  const splits = SPLITS.filter((name) => name in bySplit);
  const [split, chooseSplit] = useChoice("by", splits, String);
  const shares = (split && bySplit[split]) || NONE;
  const palette = usePalette();
  const figure = useMemo(() => sharesFigure(shares, palette), [shares, palette]);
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
          <Segments
            label="Split"
            value={split}
            options={splits.map((each) => [each, `By ${each}`])}
            onChange={chooseSplit}
          />
          <Segments
            label="Side"
            value={side}
            options={present.toReversed()}
            onChange={chooseSide}
          />
        </>
      }
    >
      <div className="columns ragged">
        <Chart figure={figure} label={`Latency by percentile, for each ${split}`} />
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
