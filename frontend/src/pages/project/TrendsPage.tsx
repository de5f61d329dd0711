import { useRef } from "react";
import { Link } from "react-router";

import {
  OWN_TOOL,
  trendsAddress,
  trendView,
  useChoice,
  useView,
  wholeNumber,
  withChanges,
} from "../../address";
import { useTrendChart, useTrends } from "../../api/trends";
import type { Project, TrendSummary } from "../../api/types";
import { TREND_VIEWS, type TrendView } from "../../charts/trend";
import { Downloads, Segments, Select } from "../../components/controls";
import { Card } from "../../components/layout";
import { Empty, Loaded, Notice } from "../../components/states";
import { TrendChart } from "../../components/TrendChart";
import { byConcern, deservesTile, TrendTiles } from "../../components/TrendTiles";
import { titleOf } from "../../format/metrics";
import { hasRepository } from "../../format/projects";
import { counted, formatCount } from "../../format/units";
import { CompareButton, PickBar, usePicking } from "./picking";
import { Title, useShownProject } from "./ProjectFrame";

const LENGTHS = [25, 100, 500, 5000];
const DEFAULT_LENGTH = 100;
// A file of microbenchmarks can hold thousands, which the list of metrics still offers.
const MAX_TILES = 36;
const VIEWS = Object.keys(TREND_VIEWS) as TrendView[];

const NOTES: Record<TrendView, string> = {
  both: "“As measured” moves with the machine’s speed. “Drift removed” chains each commit’s change from its paired base.",
  measured: "Each commit’s median trial, with its 95% interval. It moves with the machine’s speed.",
  chained:
    "Each commit’s change from its paired base, chained. Small errors add up along the line.",
};

type Subject = Pick<TrendSummary, "scenario" | "metric"> & Partial<TrendSummary>;

function groupTitle({ scenario, tool, imported }: TrendSummary): string {
  if (imported) return `Scenario ${scenario}, imported from ${tool}`;
  return tool === OWN_TOOL ? `Scenario ${scenario}` : `Scenario ${scenario}, by ${tool}`;
}

export function TrendsPage() {
  const project = useShownProject();
  const [query] = useView();
  const trends = useTrends(project);
  const top = useRef<HTMLDivElement>(null);

  const [scenario, metric] = [query.get("scenario"), query.get("metric")];
  const tool = query.get("tool") ?? undefined;
  const all = trends.data ?? [];
  const named = byConcern(all).filter(
    (each) =>
      each.scenario === (scenario ?? each.scenario) &&
      each.metric === (metric ?? each.metric) &&
      each.tool === (tool ?? each.tool),
  );
  const current = (metric && named.find((each) => each.tool === OWN_TOOL)) || named[0];
  // An address that names the trend need not wait for the list of them.
  const subject = trends.data
    ? (current ?? byConcern(all)[0])
    : scenario && metric && { scenario, metric, tool };
  return (
    <div className="stack" ref={top}>
      <Title page="Trends" />
      {all.length > 0 && !current && (
        <Notice tone="warn">
          The trend that this link names does not exist, so here is another.
        </Notice>
      )}
      {subject && <MainTrend project={project} subject={subject} all={all} />}
      <Loaded query={trends}>
        {() =>
          all.length ? (
            [...new Set(byConcern(all).map(groupTitle))].map((title) => (
              <Card key={title} title={title}>
                <TrendTiles
                  alike
                  trends={byConcern(
                    all.filter((each) => groupTitle(each) === title && deservesTile(each)),
                  ).slice(0, MAX_TILES)}
                  current={current}
                  asMeasured={query.get("view") === "measured"}
                  addressOf={(each) =>
                    trendsAddress(project.name, {
                      ...Object.fromEntries(query),
                      ...trendView(each),
                    })
                  }
                  onPick={() =>
                    top.current?.firstElementChild?.scrollIntoView({ block: "nearest" })
                  }
                />
              </Card>
            ))
          ) : (
            <Card title="No trends yet">
              <Empty>
                They start when the first run finishes. <Link to="../runs">See the runs</Link>
                {hasRepository(project) && (
                  <>
                    , or <Link to="../imports">import earlier results</Link>
                  </>
                )}
                .
              </Empty>
            </Card>
          )
        }
      </Loaded>
    </div>
  );
}

/** Which commits the address asks for: a zoomed stretch, those around one, or the newest. */
function useStretch() {
  const [query] = useView();
  const [first_depth, last_depth, around] = ["from", "to", "around"].map((name) =>
    wholeNumber(query.get(name)),
  );
  if (first_depth !== undefined || last_depth !== undefined) return { first_depth, last_depth };
  if (query.get("commits") === "all") return {};
  const last = wholeNumber(query.get("commits")) || DEFAULT_LENGTH;
  return { last: Math.min(last, 1e6), around };
}

interface Props {
  project: Project;
  subject: Subject;
  all: TrendSummary[];
}

function MainTrend({ project, subject, all }: Props) {
  const { scenario, metric, imported } = subject;
  const [query, change] = useView();
  const [view = "both", chooseView] = useChoice("view", VIEWS, String);
  const stretch = useStretch();
  const tools = all.filter((each) => each.scenario === scenario && each.metric === metric);
  // Named only where it matters, so that the list's arrival does not ask for the chart again.
  const tool = tools.length > 1 ? subject.tool : (query.get("tool") ?? undefined) && subject.tool;
  const trend = useTrendChart(project, { scenario, metric, tool, ...stretch });
  const picking = usePicking(project);
  const zoomed = ["from", "to", "around"].some((name) => query.has(name));
  const whole = { from: null, to: null, around: null };
  const lengths = [...new Set([...LENGTHS, stretch.last ?? DEFAULT_LENGTH])].sort((a, b) => a - b);
  const siblings = all.filter((each) => each.scenario === scenario && each.tool === subject.tool);
  const chooseScenario = (name: string) => {
    const kept = all.some((each) => each.scenario === name && each.metric === metric);
    change({ scenario: name, metric: kept ? metric : null, tool: null });
  };
  const exported = (format: string) =>
    `/api/v1/projects/${project.name}/trend/export?${withChanges("", { scenario, metric, tool, ...stretch, format })}`;
  return (
    <Card
      title={titleOf({ scenario, metric })}
      note={imported ? `Imported from ${subject.tool}, and not measured again.` : NOTES[view]}
      controls={
        <>
          <Select
            label="Scenario"
            value={scenario}
            options={[...new Set(all.map((each) => each.scenario))].map((name) => [name, name])}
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
              options={tools.map((each) => [each.tool, each.tool])}
              onChange={(name) => change({ scenario, metric, tool: name })}
            />
          )}
          {zoomed ? (
            <button onClick={() => change(whole, { undoable: true })}>Reset the zoom</button>
          ) : (
            <Select
              label="Commits"
              value={String(stretch.last ?? "all")}
              options={[
                ...lengths.map((n) => [String(n), `Last ${formatCount(n)}`] as const),
                ["all", "All commits"],
              ]}
              onChange={(commits) => change({ commits })}
            />
          )}
          {!imported && (
            <Segments
              label="View"
              value={view}
              options={Object.entries(TREND_VIEWS)}
              onChange={chooseView}
            />
          )}
          <CompareButton picking={picking} />
        </>
      }
    >
      <PickBar project={project} picking={picking} points={trend.data?.points ?? []} />
      <Loaded query={trend}>
        {(data) => (
          <>
            <TrendChart
              main
              {...{ trend: data, view, picking }}
              onZoom={(from, to) => {
                const [first, last] = [Math.max(0, Math.ceil(from)), Math.max(0, Math.floor(to))];
                const range = { from: Math.min(first, last), to: Math.max(first, last) };
                change({ ...whole, ...range }, { undoable: true });
              }}
            />
            <div className="row spread muted small">
              <span>
                {counted(data.total, "point")}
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
