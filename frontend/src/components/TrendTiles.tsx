import { Link } from "react-router";

import type { TrendSummary } from "../api/types";
import { keyOf, titleOf } from "../format/metrics";
import { counted, formatValue } from "../format/units";
import { Badge } from "./badges";
import { Moved, Sparkline } from "./Sparkline";

interface Props {
  trends: TrendSummary[];
  addressOf: (trend: TrendSummary) => string;
  /** They are all of one scenario, which has been named. */
  alike?: boolean;
  asMeasured?: boolean;
  current?: TrendSummary;
  onPick?: () => void;
}

/** Those with findings come first, and then the watched. */
export function byConcern(trends: TrendSummary[]): TrendSummary[] {
  return trends.toSorted(
    (a, b) => b.open_findings - a.open_findings || Number(b.watched) - Number(a.watched),
  );
}

export function TrendTiles({ trends, addressOf, alike, asMeasured, current, onPick }: Props) {
  return (
    <ul className={alike ? "tiles alike" : "tiles"}>
      {trends.map((trend) => (
        <li key={keyOf(trend)}>
          <Link to={addressOf(trend)} aria-current={trend === current} onClick={onPick}>
            <span className="row spread small">
              <span className="muted">{alike ? trend.label : titleOf(trend)}</span>
              {trend.open_findings > 0 ? (
                <Badge tone="bad">{counted(trend.open_findings, "finding")}</Badge>
              ) : (
                alike && trend.watched && <span className="chip">watched</span>
              )}
            </span>
            <span className="row spread">
              <strong>{formatValue(trend.values.at(-1), trend.unit)}</strong>
              <Moved trend={trend} />
            </span>
            <Sparkline
              values={asMeasured ? trend.values : trend.levels}
              alarming={trend.open_findings > 0}
            />
          </Link>
        </li>
      ))}
    </ul>
  );
}
