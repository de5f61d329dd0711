import type { MetricChange } from "@/shared/api/types";
import { intervalText, ruleText } from "@/shared/metrics";
import { intervalFigure } from "./intervalFigure";
import { VERDICT_TONES } from "./VerdictBadge";

const span = ([from, to]: [number, number]) => ({ left: `${from}%`, width: `${to - from}%` });

/** A change and its interval, against zero and the band of changes too small to matter. */
export function IntervalBar({ metric }: { metric: MetricChange }) {
  const figure = intervalFigure(metric);
  if (!figure) return null;
  return (
    <div
      className={`interval ${VERDICT_TONES[metric.verdict]}`}
      role="img"
      aria-label={`${intervalText(metric)}, ${ruleText(metric)}`}
    >
      {figure.threshold && <span className="band" style={span(figure.threshold)} />}
      <span className="zero" style={{ left: `${figure.zero}%` }} />
      {figure.interval && <span className="range" style={span(figure.interval)} />}
      <span className="estimate" style={{ left: `${figure.change}%` }} />
    </div>
  );
}
