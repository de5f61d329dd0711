import { useCallback, useMemo } from "react";
import { Link, useNavigate } from "react-router";

import { Chart, usePalette } from "../charts/Chart";
import { withoutDrift } from "../charts/drift";
import { setupChanges, type Trend, trendFigure } from "../charts/trend";
import { metricNamed } from "../format/metrics";
import { formatChange, formatInterval, formatValue } from "../format/units";
import { Disclosure } from "./controls";
import { Table } from "./layout";
import { Empty } from "./states";
import { CommitLine } from "./text";

type Props = Omit<Trend, "unit"> & { scenario: string; metric: string };

export function TrendChart({ points, findings, view, scenario, metric }: Props) {
  const { label, unit } = metricNamed(metric);
  const palette = usePalette();
  const navigate = useNavigate();
  const figure = useMemo(
    () => trendFigure({ points, unit, findings, view }, palette),
    [points, unit, findings, view, palette],
  );
  const open = useCallback(
    (id: number) => {
      const query = new URLSearchParams({ scenario, metric });
      void navigate(`/comparisons/${id}?${query.toString()}`);
    },
    [navigate, scenario, metric],
  );
  if (!points.length) return <Empty>No commit on the branch has this metric yet.</Empty>;
  return (
    <>
      <Chart figure={figure} label={`${label} in ${scenario}, along the commits`} onPick={open} />
      <Disclosure summary="Commits as a table">
        {() => <TrendTable points={points} unit={unit} findings={findings} />}
      </Disclosure>
    </>
  );
}

function TrendTable({ points, unit, findings }: Omit<Trend, "view">) {
  const levels = withoutDrift(points, unit);
  const columns = ["Commit", "As measured", "95% interval", "Change", "Drift removed", "Notes"];
  return (
    <Table label="Commits" columns={columns}>
      {points.map((point, index) => (
        <tr key={index}>
          <th scope="row" className="wraps">
            <Link to={`/comparisons/${point.comparison_id}`}>
              <CommitLine commit={point.commit} />
            </Link>
          </th>
          <td>{formatValue(point.value, unit)}</td>
          <td>{formatInterval(point.low, point.high, (bound) => formatValue(bound, unit))}</td>
          <td>{point.change !== null && formatChange(point.change, unit)}</td>
          <td>{formatValue(levels[index]?.value, unit)}</td>
          <td>
            {[
              point.verdict,
              findings.some(({ commit }) => commit.sha === point.commit.sha) && "culprit",
              findings.some(({ fixed_by }) => fixed_by?.sha === point.commit.sha) && "fix",
              ...setupChanges(points[index - 1], point),
            ]
              .filter(Boolean)
              .join(", ")}
          </td>
        </tr>
      ))}
    </Table>
  );
}
