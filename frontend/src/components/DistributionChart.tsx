import { useMemo } from "react";

import type { ScenarioTrials } from "../api/types";
import { Chart, usePalette } from "../charts/Chart";
import { distributionFigure, landmarks, latencyAt, percentileName } from "../charts/distribution";
import { type SideNames, SIDES } from "../charts/figure";
import { formatCount, formatValue } from "../format/units";
import { Disclosure } from "./controls";
import { Table } from "./layout";
import { Empty } from "./states";

export function DistributionChart({ trials, names }: { trials: ScenarioTrials; names: SideNames }) {
  const palette = usePalette();
  const figure = useMemo(
    () => distributionFigure(trials, names, palette),
    [trials, names, palette],
  );
  const marks = landmarks(Object.values(trials.distributions));
  if (!marks.length) return <Empty>Too few requests were answered to draw a distribution.</Empty>;
  return (
    <>
      <Chart figure={figure} label={`Latency by percentile in ${trials.scenario}`} />
      <Disclosure name="percentiles" summary="Percentiles as a table">
        {() => (
          <Table label="Percentiles" columns={["Side", "Requests", ...marks.map(percentileName)]}>
            {SIDES.map((side) => {
              const curve = trials.distributions[side];
              return (
                curve && (
                  <tr key={side}>
                    <th scope="row">{names[side]}</th>
                    <td>{formatCount(curve.requests)}</td>
                    {marks.map((at) => (
                      <td key={at}>{formatValue(latencyAt(curve, at), "ns")}</td>
                    ))}
                  </tr>
                )
              );
            })}
          </Table>
        )}
      </Disclosure>
    </>
  );
}
