import { sparklinePoints } from "./sparklinePoints";

/** Hidden from screen readers, since the value and its change are written beside it. */
export function Sparkline({ values, alarming }: { values: number[]; alarming: boolean }) {
  const places = sparklinePoints(values);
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
