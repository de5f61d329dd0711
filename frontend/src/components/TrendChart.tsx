import { useMemo } from "react";
import { Link, useNavigate } from "react-router";

import { withChanges } from "../address";
import type { ChartPoint, Trend } from "../api/types";
import { Chart, usePalette } from "../charts/Chart";
import { trendFigure, type TrendView } from "../charts/trend";
import { marksByPoint, markText } from "../charts/trendMarks";
import { metricNamed, titleOf } from "../format/metrics";
import { formatChange, formatInterval, formatValue, shortSha } from "../format/units";
import { useMedia } from "../hooks";
import { Disclosure } from "./controls";
import { Table } from "./layout";
import { Empty } from "./states";
import { CommitLine } from "./text";

const NONE: number[] = [];

export interface Picking {
  /** A plain click picks too. */
  active: boolean;
  depths: number[];
  toggle: (point: ChartPoint) => void;
}

interface Props {
  trend: Trend;
  view: TrendView;
  /** It has the page's whole width. */
  main?: boolean;
  picking?: Picking;
  onZoom?: (from: number, to: number) => void;
}

function originAddress({ scenario, metric }: Trend, point: ChartPoint): string {
  if (point.import_id !== null) return `/imports/${point.import_id}?commit=${point.sha}`;
  return `/comparisons/${point.comparison_id}?${withChanges("", { scenario, metric })}`;
}

export function TrendChart({ trend, view, main, picking, onZoom }: Props) {
  const palette = usePalette();
  const navigate = useNavigate();
  const [narrow, hasMouse] = [useMedia("(max-width: 45rem)"), useMedia("(pointer: fine)")];
  const labels = narrow ? 4 : main ? 10 : 6;
  // A finger on the chart must still scroll the page.
  const zoomable = hasMouse && onZoom !== undefined;
  const picked = picking?.depths ?? NONE;
  const figure = useMemo(
    () => trendFigure(trend, { view, picked, labels, zoomable }, palette),
    [trend, view, picked, labels, zoomable, palette],
  );
  const pick = (index: number, withShift: boolean) => {
    const point = trend.points[index];
    if (!point) return;
    if (picking && (picking.active || withShift)) picking.toggle(point);
    else void navigate(originAddress(trend, point));
  };
  if (!trend.points.length) return <Empty>No commit in this stretch has the metric.</Empty>;
  return (
    <>
      <Chart
        laidOut
        {...{ figure, onZoom }}
        label={`${titleOf(trend)}, along the commits`}
        size={main ? "tall" : undefined}
        onPick={pick}
      />
      <Disclosure name="table" summary="Commits as a table">
        {() => <TrendTable trend={trend} picking={picking} />}
      </Disclosure>
    </>
  );
}

function TrendTable({ trend, picking }: Pick<Props, "trend" | "picking">) {
  const { unit } = metricNamed(trend.metric);
  const marks = marksByPoint(trend);
  const columns = ["Commit", "As measured", "95% interval", "Change", "Drift removed", "Notes"];
  return (
    <Table label="Commits, newest first" columns={picking ? [...columns, "Compare"] : columns}>
      {trend.points.toReversed().map((point, index) => (
        <tr key={index}>
          <th scope="row" className="wraps">
            <Link to={originAddress(trend, point)}>
              <CommitLine commit={point} />
            </Link>
          </th>
          <td>{formatValue(point.value, unit)}</td>
          <td>{formatInterval(point.low, point.high, (bound) => formatValue(bound, unit))}</td>
          <td>{point.change !== null && formatChange(point.change, unit)}</td>
          <td>{formatValue(point.level, unit)}</td>
          <td>
            {[
              point.verdict,
              point.import_id !== null && "imported",
              ...(marks.get(point) ?? []).map((mark) => markText(mark, point)),
            ]
              .filter(Boolean)
              .join(", ")}
          </td>
          {picking && (
            <td>
              <input
                type="checkbox"
                aria-label={`Compare ${shortSha(point.sha)}`}
                checked={picking.depths.includes(point.depth)}
                onChange={() => picking.toggle(point)}
              />
            </td>
          )}
        </tr>
      ))}
    </Table>
  );
}
