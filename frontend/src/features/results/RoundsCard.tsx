import { useMemo } from "react";

import type { ScenarioRounds } from "@/shared/api/types";
import { useUrlChoice } from "@/shared/browser/url";
import { Chart, usePalette } from "@/shared/charts/Chart";
import { formatChange, formatValue, pluralize, type SideNames, unique } from "@/shared/format";
import { isBenchmarkScenario, metricNamed, sortMetrics } from "@/shared/metrics";
import { Card, Disclosure, Select, Table } from "@/shared/ui";
import { roundPairs, roundsFigure } from "./roundsFigure";

interface Props {
  trials: ScenarioRounds;
  names: SideNames;
  /** These metrics come first in the list. */
  watched: string[];
  /** The key in the query string that holds the chosen metric. */
  choice?: string;
  /** The sides ran on different machines, so a round's two values cannot be compared. */
  unpaired?: boolean;
  /** How often each side was started, once that is known. */
  starts?: number | null;
}

export function RoundsCard(props: Props) {
  const { names, watched, choice = "metric", unpaired = false, starts } = props;
  const { rounds } = props.trials;
  const measured = useMemo(
    () => sortMetrics(rounds.flatMap(({ metrics }) => Object.values(metrics).flatMap(Object.keys))),
    [rounds],
  );
  const offered = unique([...watched.filter((name) => measured.includes(name)), ...measured]);
  const [metric = "p50", choose] = useUrlChoice(choice, offered);
  const { label, unit } = metricNamed(metric);
  const palette = usePalette();
  const pairs = useMemo(() => roundPairs(rounds, metric, unpaired), [rounds, metric, unpaired]);
  const figure = useMemo(
    () => roundsFigure(pairs, unit, names, palette, unpaired),
    [pairs, unit, names, palette, unpaired],
  );
  const hollow = pairs.every(({ valid }) => valid) ? "" : " Hollow marks are disturbed rounds.";
  const origin = isBenchmarkScenario({ rounds })
    ? "Each round runs the command afresh, on a pinned core."
    : starts && starts < rounds.length
      ? `The ${rounds.length} rounds come from ${pluralize(starts, "start")} of the target.`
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
