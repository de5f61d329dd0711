/** What the charts have in common. Each is a pure function from data and a palette to a Figure. */

import type { Layout, LayoutAxis, PlotData } from "plotly.js";

import { shortSha } from "../format/units";

export type Trace = Partial<PlotData>;

export interface Figure {
  data: Trace[];
  layout: Partial<Layout>;
}

export const LIGHT = {
  text: "#1a2030",
  muted: "#586174",
  grid: "#e8ebf0",
  surface: "#ffffff",
  base: "#2456c9",
  head: "#c8560a",
  band: "rgba(88, 97, 116, 0.14)",
  bad: "#bd2232",
  good: "#14733f",
};

export type Palette = typeof LIGHT;

export const DARK: Palette = {
  text: "#e6e9f0",
  muted: "#9ba5b8",
  grid: "#272d3a",
  surface: "#171b24",
  base: "#7fa9ff",
  head: "#ffa657",
  band: "rgba(155, 165, 184, 0.18)",
  bad: "#ff8590",
  good: "#5fd08f",
};

export const SIDES = ["base", "head"] as const;
export type Side = (typeof SIDES)[number];
export type SideNames = Record<Side, string>;

export const SIDE_LABELS: SideNames = { base: "Base", head: "Head" };

/** The sides that have a part, with that part. */
export function sidesWith<Whole, Part>(
  sides: Record<string, Whole>,
  partOf: (side: Whole) => Part | null | undefined,
): [Side, Part][] {
  return SIDES.flatMap((side): [Side, Part][] => {
    const whole = sides[side];
    const part = whole && partOf(whole);
    return part ? [[side, part]] : [];
  });
}

export function sideNames(base: string | undefined, head: string): SideNames {
  return { base: `Base, ${shortSha(base ?? "")}`, head: `Head, ${shortSha(head)}` };
}

/** The sides differ in more than colour. */
export function lineOf(side: Side, palette: Palette, width = 2.5): Trace["line"] {
  return { color: palette[side], width, dash: side === "base" ? "dot" : "solid" };
}

export const SYMBOLS = { base: "circle", head: "diamond" } as const;

/**
 * Plotly reads tags in any text, and a commit's subject is somebody else's. Our own text has no
 * tag but <br>, since the others become style attributes, which the security policy refuses.
 */
export function plain(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

export function layoutWith(
  palette: Palette,
  xaxis: Partial<LayoutAxis>,
  yaxis: Partial<LayoutAxis>,
): Partial<Layout> {
  // With no zoom, a finger on a chart scrolls the page.
  const axis = { gridcolor: palette.grid, zeroline: false, automargin: true, fixedrange: true };
  return {
    xaxis: { ...axis, ...xaxis, title: { ...xaxis.title, standoff: 8, font: { size: 12 } } },
    yaxis: { ...axis, ticks: "outside", ticklen: 6, tickcolor: "transparent", ...yaxis },
    font: { family: "Inter, system-ui, sans-serif", size: 12, color: palette.muted },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 8, r: 12, t: 8, b: 8 },
    dragmode: false,
    hovermode: "closest",
    hoverlabel: {
      align: "left",
      bgcolor: palette.surface,
      bordercolor: palette.muted,
      font: { color: palette.text },
    },
    showlegend: true,
    legend: {
      ...{ orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
      font: { color: palette.text },
      // Hiding a trace would be state that the address does not hold.
      ...{ itemclick: false, itemdoubleclick: false },
    },
  };
}
