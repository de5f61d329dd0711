import { useMemo } from "react";

import { useChoice } from "../address";
import type { ScenarioRounds } from "../api/types";
import { Chart, usePalette } from "../charts/Chart";
import type { SideNames } from "../charts/figure";
import { pairsOf, roundsFigure } from "../charts/rounds";
import { inOrder, isOfCommand, metricNamed } from "../format/metrics";
import { counted, formatChange, formatValue } from "../format/units";
import { Disclosure, Select } from "./controls";
import { Card, Table } from "./layout";

interface Props {
  trials: ScenarioRounds;
  names: SideNames;
  /** Offered first. */
  watched: string[];
  /** The key in the query string that holds the chosen metric. */
  choice?: string;
  /** The sides' rounds have nothing but their numbers in common. */
  unpaired?: boolean;
  /** How often each side was started, once that is known. */
  starts?: number | null;
}

export function RoundsCard(props: Props) {
  const { names, watched, choice = "metric", unpaired = false, starts } = props;
  const { rounds } = props.trials;
  const measured = useMemo(
    () => inOrder(rounds.flatMap(({ metrics }) => Object.values(metrics).flatMap(Object.keys))),
    [rounds],
  );
  const offered = [...new Set([...watched.filter((name) => measured.includes(name)), ...measured])];
  const [metric = "p50", choose] = useChoice(choice, offered, String);
  const { label, unit } = metricNamed(metric);
  const palette = usePalette();
  const pairs = useMemo(() => pairsOf(rounds, metric, unpaired), [rounds, metric, unpaired]);
  const figure = useMemo(
    () => roundsFigure(pairs, unit, names, palette, unpaired),
    [pairs, unit, names, palette, unpaired],
  );
  const hollow = pairs.every(({ valid }) => valid) ? "" : " Hollow marks are disturbed rounds.";
  const origin = isOfCommand({ rounds })
    ? "Each round runs the command afresh, on a pinned core."
    : starts && starts < rounds.length
      ? `The ${rounds.length} rounds come from ${counted(starts, "start")} of the target.`
      : "Each round starts the target afresh.";
  return (
    <Card
      title="Every round"
      note={origin + hollow}
      controls={
        <Select
          label="Metric"
          value={metric}
          options={offered.map((name) => [name, metricNamed(name).label])}
          onChange={choose}
        />
      }
    >
      <Chart figure={figure} label={`${label} in each round`} />
      <Disclosure name="rounds" summary="Rounds as a table">
        {() => (
          <Table label="Rounds" columns={["Round", "Base", "Head", "Change"]}>
            {pairs.map((pair) => (
              <tr key={pair.number}>
                <th scope="row">
                  {pair.number}
                  {!pair.valid && " (disturbed)"}
                </th>
                <td>{formatValue(pair.base, unit)}</td>
                <td>{formatValue(pair.head, unit)}</td>
                <td>{unpaired ? "unpaired" : formatChange(pair.change, unit)}</td>
              </tr>
            ))}
          </Table>
        )}
      </Disclosure>
    </Card>
  );
}
