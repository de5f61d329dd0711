import { useRef } from "react";
import { Link } from "react-router";

import { hasRepository } from "@/features/projects/project";
import { ProjectTitle, useCurrentProject } from "@/features/projects/ProjectLayout";
import type { TrendSummary } from "@/shared/api/types";
import { useQueryParams } from "@/shared/browser/url";
import { unique } from "@/shared/format";
import { Card, Empty, Loaded, Notice } from "@/shared/ui";
import { MainTrend } from "./MainTrend";
import { useTrends } from "./queries";
import { hasTile, sortByImportance, TrendTiles } from "./TrendTiles";
import { BUILT_IN_TOOL, trendParams, trendsUrl } from "./urls";

// Imported microbenchmarks can have thousands of trends. The metric menu still offers them all.
const MAX_TILES = 36;

function groupTitle({ scenario, tool, imported }: TrendSummary): string {
  if (imported) return `Scenario ${scenario}, imported from ${tool}`;
  return tool === BUILT_IN_TOOL ? `Scenario ${scenario}` : `Scenario ${scenario}, by ${tool}`;
}

export function TrendsPage() {
  const project = useCurrentProject();
  const [query] = useQueryParams();
  const trends = useTrends(project);
  const top = useRef<HTMLDivElement>(null);

  const scenario = query.get("scenario");
  const metric = query.get("metric");
  const tool = query.get("tool") ?? undefined;
  const all = trends.data ?? [];
  const named = sortByImportance(all).filter(
    (each) =>
      each.scenario === (scenario ?? each.scenario) &&
      each.metric === (metric ?? each.metric) &&
      each.tool === (tool ?? each.tool),
  );
  const current = (metric && named.find((each) => each.tool === BUILT_IN_TOOL)) || named[0];
  // If the URL names a trend, its chart loads without waiting for the list of trends.
  const shown = trends.data
    ? (current ?? sortByImportance(all)[0])
    : scenario && metric && { scenario, metric, tool };
  return (
    <div className="stack" ref={top}>
      <ProjectTitle page="Trends" />
      {all.length > 0 && !current && (
        <Notice tone="warn">
          The trend that this link names does not exist, so here is another.
        </Notice>
      )}
      {shown && <MainTrend project={project} shown={shown} all={all} />}
      <Loaded query={trends}>
        {() =>
          all.length ? (
            unique(sortByImportance(all).map(groupTitle)).map((title) => (
              <Card key={title} title={title}>
                <TrendTiles
                  oneScenario
                  trends={sortByImportance(
                    all.filter((each) => groupTitle(each) === title && hasTile(each)),
                  ).slice(0, MAX_TILES)}
                  current={current}
                  asMeasured={query.get("view") === "measured"}
                  urlOf={(each) =>
                    trendsUrl(project.name, {
                      ...Object.fromEntries(query),
                      ...trendParams(each),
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
