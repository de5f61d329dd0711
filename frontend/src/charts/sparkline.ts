/** A small line with no axes, as places in a box of 100 by 100. It needs no Plotly. */

export type Place = [x: number, y: number];

// The least share of the value that the box spans, so that noise is not drawn as cliffs.
const LEAST_SPAN = 0.2;

export function sparkline(values: number[]): Place[] {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const span = Math.max(most - least, Math.abs(most) * LEAST_SPAN) || 1;
  return values.map((value, index) => [
    values.length > 1 ? (100 * index) / (values.length - 1) : 100,
    50 - (100 * (value - (least + most) / 2)) / span,
  ]);
}
