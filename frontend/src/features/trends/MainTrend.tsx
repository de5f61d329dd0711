import type { Project, TrendSummary } from "@/shared/api/types";
import { changedQuery, parseWholeNumber, useQueryParams, useUrlChoice } from "@/shared/browser/url";
import { formatCount, pluralize, unique } from "@/shared/format";
import { metricTitle } from "@/shared/metrics";
import { Card, Downloads, Loaded, SegmentedControl, Select } from "@/shared/ui";
import { CompareBar, CompareButton, useCommitSelection } from "./CompareCommits";
import { useTrendChart } from "./queries";
import { TrendChart } from "./TrendChart";
import { TREND_VIEWS, type TrendView } from "./trendFigure";

const LENGTHS = [25, 100, 500, 5000];
const DEFAULT_LENGTH = 100;
const VIEWS = Object.keys(TREND_VIEWS) as TrendView[];

const NOTES: Record<TrendView, string> = {
  both: "“As measured” moves with the machine’s speed. “Drift removed” chains each commit’s change from its paired base.",
  measured: "Each commit’s median trial, with its 95% interval. It moves with the machine’s speed.",
  chained:
    "Each commit’s change from its paired base, chained. Small errors add up along the line.",
};

type TrendIdentity = Pick<TrendSummary, "scenario" | "metric"> & Partial<TrendSummary>;

/** The commits that the URL asks for: a zoomed range, those around one commit, or the newest. */
function useCommitRange() {
  const [query] = useQueryParams();
  const [first_depth, last_depth, around] = ["from", "to", "around"].map((name) =>
    parseWholeNumber(query.get(name)),
  );
  if (first_depth !== undefined || last_depth !== undefined) return { first_depth, last_depth };
  if (query.get("commits") === "all") return {};
  const last = parseWholeNumber(query.get("commits")) || DEFAULT_LENGTH;
  return { last: Math.min(last, 1e6), around };
}

interface Props {
  project: Project;
  shown: TrendIdentity;
  all: TrendSummary[];
}

export function MainTrend({ project, shown, all }: Props) {
  const { scenario, metric, imported } = shown;
  const [query, change] = useQueryParams();
  const [view = "both", chooseView] = useUrlChoice("view", VIEWS);
  const range = useCommitRange();
  const tools = all.filter((each) => each.scenario === scenario && each.metric === metric);
  // The tool is left out unless it is needed, so that the chart is not refetched when `all` loads.
  const tool = tools.length > 1 ? shown.tool : (query.get("tool") ?? undefined) && shown.tool;
  const trend = useTrendChart(project, { scenario, metric, tool, ...range });
  const selection = useCommitSelection(project);
  const zoomed = ["from", "to", "around"].some((name) => query.has(name));
  const whole = { from: null, to: null, around: null };
  const lengths = unique([...LENGTHS, range.last ?? DEFAULT_LENGTH]).sort((a, b) => a - b);
  const siblings = all.filter((each) => each.scenario === scenario && each.tool === shown.tool);
  const chooseScenario = (name: string) => {
    const kept = all.some((each) => each.scenario === name && each.metric === metric);
    change({ scenario: name, metric: kept ? metric : null, tool: null });
  };
  const exported = (format: string) =>
    `/api/v1/projects/${project.name}/trend/export?${changedQuery("", { scenario, metric, tool, ...range, format })}`;
  return (
    <Card
      title={metricTitle({ scenario, metric })}
      note={imported ? `Imported from ${shown.tool}, and not measured again.` : NOTES[view]}
      controls={
        <>
          <Select
            label="Scenario"
            value={scenario}
            options={unique(all.map((each) => each.scenario))}
            onChange={chooseScenario}
          />
          <Select
            label="Metric"
            value={metric}
            options={siblings.map((each) => [each.metric, each.label])}
            onChange={(name) => change({ scenario, metric: name, tool })}
          />
          {tool && tools.length > 1 && (
            <Select
              label="Tool"
              value={tool}
              options={tools.map((each) => each.tool)}
              onChange={(name) => change({ scenario, metric, tool: name })}
            />
          )}
          {zoomed ? (
            <button onClick={() => change(whole, { undoable: true })}>Reset the zoom</button>
          ) : (
            <Select
              label="Commits"
              value={String(range.last ?? "all")}
              options={[
                ...lengths.map((n) => [String(n), `Last ${formatCount(n)}`] as const),
                ["all", "All commits"],
              ]}
              onChange={(commits) => change({ commits })}
            />
          )}
          {!imported && (
            <SegmentedControl
              label="View"
              value={view}
              options={TREND_VIEWS}
              onChange={chooseView}
            />
          )}
          <CompareButton selection={selection} />
        </>
      }
    >
      <CompareBar project={project} selection={selection} points={trend.data?.points ?? []} />
      <Loaded query={trend}>
        {(data) => (
          <>
            <TrendChart
              main
              trend={data}
              view={view}
              selection={selection}
              onZoom={(from, to) => {
                const [first, last] = [Math.max(0, Math.ceil(from)), Math.max(0, Math.floor(to))];
                const zoom = { from: Math.min(first, last), to: Math.max(first, last) };
                change({ ...whole, ...zoom }, { undoable: true });
              }}
            />
            <div className="row spread muted small">
              <span>
                {pluralize(data.total, "point")}
                {data.points.length < data.total &&
                  `, thinned to ${formatCount(data.points.length)} with spikes and findings kept`}
                . Click one to open it<span className="with-mouse">, or drag to zoom</span>.
              </span>
              <Downloads label="Export" files={{ CSV: exported("csv"), JSON: exported("json") }} />
            </div>
          </>
        )}
      </Loaded>
    </Card>
  );
}
