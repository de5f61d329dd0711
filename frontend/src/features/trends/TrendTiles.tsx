import { Link } from "react-router";

import type { TrendSummary } from "@/shared/api/types";
import { formatChange, formatValue } from "@/shared/format";
import { metricKey, metricTitle, subjectOf } from "@/shared/metrics";
import { Badge } from "@/shared/ui";
import { Sparkline } from "./Sparkline";
import { trendParams, trendsUrl } from "./urls";

interface Props {
  trends: TrendSummary[];
  urlOf: (trend: TrendSummary) => string;
  /** All trends are of one scenario, so the tiles leave out its name. */
  oneScenario?: boolean;
  asMeasured?: boolean;
  current?: TrendSummary;
  onPick?: () => void;
}

// Between them they say the most, so they go before a metric's near relations.
const TELLING = [
  "p50",
  "p99",
  "throughput",
  "cpu_per_request",
  "rss",
  "error_rate",
  "handshakes",
  "rss_per_connection",
  "capacity",
];

/** Each named request has a dozen metrics, so those get a tile only when they matter. */
export function hasTile({ metric, watched, open_findings }: TrendSummary): boolean {
  return watched || open_findings > 0 || !subjectOf(metric);
}

/** Trends with open findings come first, then watched ones, then the key metrics. */
export function sortByImportance(trends: TrendSummary[]): TrendSummary[] {
  const rank = ({ open_findings, watched, metric }: TrendSummary) =>
    open_findings ? 0 : watched ? 1 : TELLING.includes(metric) ? 2 : 3;
  return trends.toSorted((a, b) => rank(a) - rank(b));
}

export function TrendTiles({ trends, urlOf, oneScenario, asMeasured, current, onPick }: Props) {
  return (
    <ul className={oneScenario ? "tiles alike" : "tiles"}>
      {trends.map((trend) => (
        <li key={`${metricKey(trend)}/${trend.tool}`}>
          <Link to={urlOf(trend)} aria-current={trend === current} onClick={onPick}>
            <span className="row spread small">
              <span className="muted">{oneScenario ? trend.label : metricTitle(trend)}</span>
              {oneScenario && trend.watched && <span className="chip">watched</span>}
            </span>
            <span className="row value">
              <strong>{formatValue(trend.values.at(-1), trend.unit)}</strong>
              {trend.open_findings > 0 && <Badge tone="bad">finding</Badge>}
              <TrendChange trend={trend} />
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

/** The change from the start of the sparkline to its end, with drift removed. */
function TrendChange({ trend }: { trend: TrendSummary }) {
  const { change, unit, open_findings, higher_is_better } = trend;
  if (change === null) return <span />;
  const alarming = open_findings > 0 && change < 0 === higher_is_better;
  return <span className={alarming ? "moved bad" : "moved"}>{formatChange(change, unit)}</span>;
}

export function TopTrends(props: { project: string; trends: TrendSummary[]; count: number }) {
  const { project, trends, count } = props;
  const urlOf = (trend: TrendSummary) => trendsUrl(project, trendParams(trend));
  return <TrendTiles trends={sortByImportance(trends).slice(0, count)} urlOf={urlOf} />;
}
