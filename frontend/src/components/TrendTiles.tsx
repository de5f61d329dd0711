import { Link } from "react-router";

import type { TrendSummary } from "../api/types";
import { keyOf, subjectOf, titleOf } from "../format/metrics";
import { formatValue } from "../format/units";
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

// Between them they say the most, so they go before a metric's near relations.
const TELLING = [
  ...["p50", "p99", "throughput", "cpu_per_request", "rss", "error_rate"],
  ...["handshakes", "rss_per_connection", "capacity"],
];

/** A mix has a dozen metrics for each request, which would bury the rest. */
export function deservesTile({ metric, watched, open_findings }: TrendSummary): boolean {
  return watched || open_findings > 0 || !subjectOf(metric);
}

/** Those with findings come first, and then the watched. */
export function byConcern(trends: TrendSummary[]): TrendSummary[] {
  const rank = ({ open_findings, watched, metric }: TrendSummary) =>
    open_findings ? 0 : watched ? 1 : TELLING.includes(metric) ? 2 : 3;
  return trends.toSorted((a, b) => rank(a) - rank(b));
}

export function TrendTiles({ trends, addressOf, alike, asMeasured, current, onPick }: Props) {
  return (
    <ul className={alike ? "tiles alike" : "tiles"}>
      {trends.map((trend) => (
        <li key={`${keyOf(trend)}/${trend.tool}`}>
          <Link to={addressOf(trend)} aria-current={trend === current} onClick={onPick}>
            <span className="row spread small">
              <span className="muted">{alike ? trend.label : titleOf(trend)}</span>
              {alike && trend.watched && <span className="chip">watched</span>}
            </span>
            <span className="row value">
              <strong>{formatValue(trend.values.at(-1), trend.unit)}</strong>
              {trend.open_findings > 0 && <Badge tone="bad">finding</Badge>}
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
