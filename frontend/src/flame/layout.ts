/** Where frames go, and how to get from one to the next. Callers are above what they call. */

import { childrenOf, type Frame, pathTo } from "./tree";

export const WIDTHS = ["both", "base", "head"] as const;
export type Widths = (typeof WIDTHS)[number];

export interface View {
  zoom: Frame;
  widths: Widths;
  pixels: number;
}

export interface Box {
  frame: Frame;
  x: number;
  width: number;
}

// Leaving out narrower ones bounds the work by the graph's size on the screen.
const LEAST_DRAWN = 1;
const LEAST_NOTICED = 6;
const LEAST_READABLE = 60;

/** With both sides, a function that only one of them has is still there. */
function weightOf({ base, head }: Frame, widths: Widths): number {
  return widths === "both" ? base + head : widths === "base" ? base : head;
}

function widthOf(frame: Frame, { zoom, widths, pixels }: View): number {
  return (pixels * weightOf(frame, widths)) / (weightOf(zoom, widths) || Infinity);
}

/** A row for each depth. The zoomed frame and its callers fill theirs. */
export function rowsOf(view: View): Box[][] {
  const rows = pathTo(view.zoom).map((frame) => [{ frame, x: 0, width: view.pixels }]);
  for (;;) {
    const row: Box[] = [];
    for (const caller of rows.at(-1) ?? []) {
      let { x } = caller;
      for (const frame of childrenOf(caller.frame)) {
        const width = widthOf(frame, view);
        if (width >= LEAST_DRAWN) row.push({ frame, x, width });
        x += width;
      }
    }
    if (!row.length) return rows;
    rows.push(row);
  }
}

export function frameAt(rows: Box[][], depth: number, x: number): Frame | undefined {
  return rows[depth]?.find((box) => box.x <= x && x < box.x + box.width)?.frame;
}

/** The zoom in which a frame can be seen: the present one if that will do. */
export function zoomShowing(frame: Frame, view: View): Frame {
  const path = pathTo(frame);
  if (pathTo(view.zoom).includes(frame)) return view.zoom;
  if (path.includes(view.zoom) && widthOf(frame, view) >= LEAST_NOTICED) return view.zoom;
  return path.find((zoom) => widthOf(frame, { ...view, zoom }) >= LEAST_READABLE) ?? frame;
}

/** Where an arrow key leads. Down is to the widest of what a frame calls. */
export function neighbour(frame: Frame, key: string, widths: Widths): Frame | undefined {
  const present = (of: Frame) => childrenOf(of).filter((each) => weightOf(each, widths) > 0);
  if (key === "ArrowUp") return frame.parent ?? frame;
  if (key === "ArrowDown") {
    return present(frame).toSorted((a, b) => weightOf(b, widths) - weightOf(a, widths))[0] ?? frame;
  }
  if (key !== "ArrowLeft" && key !== "ArrowRight") return undefined;
  const siblings = frame.parent ? present(frame.parent) : [];
  return siblings[siblings.indexOf(frame) + (key === "ArrowLeft" ? -1 : 1)] ?? frame;
}
