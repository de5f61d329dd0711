/** The commits that each comparison of a search spanned, as places from 0 to 100. */

import type { ComparisonBrief } from "../api/types";

type Span = Pick<ComparisonBrief, "base_depth" | "head_depth">;

export interface PathStep {
  from: number;
  to: number;
  commits: number;
}

export function bisectionFigure(steps: Span[]): PathStep[] {
  const spans = steps.map(({ base_depth, head_depth }) => {
    const other = base_depth ?? head_depth;
    return [Math.min(other, head_depth), Math.max(other, head_depth)] as const;
  });
  const [first, last] = [Math.min(...spans.flat()), Math.max(...spans.flat())];
  const at = (depth: number) => (100 * (depth - first)) / (last - first || 1);
  return spans.map(([from, to]) => ({ from: at(from), to: at(to), commits: to - from }));
}
