import type { TrendSummary } from "../api/types";
import { sparkline } from "../charts/sparkline";
import { formatChange } from "../format/units";

/** Only an aid: the value and the change stand beside it in words. */
export function Sparkline({ values, alarming }: { values: number[]; alarming: boolean }) {
  const places = sparkline(values);
  const [x, y] = places.at(-1) ?? [0, 0];
  return (
    <svg
      className={alarming ? "sparkline bad" : "sparkline live"}
      viewBox="0 0 100 100"
      preserveAspectRatio="none"
      aria-hidden
    >
      <polyline points={places.map((place) => place.map((at) => at.toFixed(1))).join(" ")} />
      <path d={`M${x} ${y}h0`} />
    </svg>
  );
}

/** How far the level moved along the sparkline. */
export function Moved({ trend }: { trend: TrendSummary }) {
  const { change, unit, open_findings, higher_is_better } = trend;
  if (change === null) return <span />;
  const alarming = open_findings > 0 && change < 0 === higher_is_better;
  return <span className={alarming ? "moved bad" : "moved"}>{formatChange(change, unit)}</span>;
}
