/** A fleet's running total for the month, against its budget. */

import type { FleetActivity } from "../api/types";
import { DAY, formatDate, formatTime } from "../format/time";
import { formatAmount } from "../format/units";
import { axisFromZero } from "./axes";
import { type Figure, layoutWith, type Palette, type Trace } from "./figure";

export type Measure = "vm_hours" | "cost";
type Month = Pick<FleetActivity, "spending" | "month_ends_at">;

/** The total at the month's end, at its pace so far. Its first day is too little to go by. */
export function projected({ spending, month_ends_at }: Month, measure: Measure): number | null {
  const [first, last] = [spending[0], spending.at(-1)];
  if (!first || !last) return null;
  const start = Date.parse(first.time);
  const [elapsed, length] = [Date.parse(last.time) - start, Date.parse(month_ends_at) - start];
  return elapsed < DAY ? null : ((last[measure] ?? 0) * length) / elapsed;
}

export function spendingFigure(
  month: Month,
  measure: Measure,
  budget: number | null,
  palette: Palette,
): Figure {
  const x = month.spending.map(({ time }) => Date.parse(time));
  const y = month.spending.map((each) => each[measure] ?? 0);
  const [start = 0, end] = [x[0], Date.parse(month.month_ends_at)];
  const heading = projected(month, measure);
  const guide = (name: string, places: Trace, color: string, dash: "dot" | "dash"): Trace => ({
    ...{ type: "scatter", mode: "lines", name, hoverinfo: "skip" },
    ...places,
    line: { color, dash, width: 1.5 },
  });
  const data: Trace[] = [
    {
      ...{ type: "scatter", mode: "lines", name: "Used", x, y },
      line: { color: palette.base, width: 2.5 },
      ...{ fill: "tozeroy", fillcolor: palette.band, hoverinfo: "text" },
      hovertext: month.spending.map(
        ({ time }, index) => `${formatTime(time)}: ${formatAmount(y[index] ?? 0)}`,
      ),
    },
  ];
  if (heading) {
    const places = { x: [x.at(-1) ?? start, end], y: [y.at(-1) ?? 0, heading] };
    data.push(guide("At this pace", places, palette.muted, "dot"));
  }
  if (budget !== null) {
    data.push(guide("Budget", { x: [start, end], y: [budget, budget] }, palette.bad, "dash"));
  }
  const tickvals = [0, 7, 14, 21, 28].map((day) => start + day * DAY).filter((at) => at < end);
  const xaxis = {
    ...{ range: [start, end], showgrid: false, tickvals },
    ticktext: tickvals.map((time) => formatDate(time)),
  };
  const yaxis = axisFromZero([...y, heading ?? 0, budget ?? 0], "amount");
  return { data, layout: layoutWith(palette, xaxis, yaxis) };
}
