import { type ReactNode, useMemo } from "react";

import { useChoice, useView } from "../address";
import { useComparison } from "../api/comparisons";
import type { Sweep, SweepCurve, SweepPoint, SweptParameter } from "../api/sweeps";
import type { Comparison, ComparisonResult } from "../api/types";
import { Chart, usePalette } from "../charts/Chart";
import { SIDE_LABELS, type SideNames, sidesWith } from "../charts/figure";
import { type Axes, canBeLog, having, metricsOf, sweepFigure } from "../charts/sweep";
import { growthText } from "../format/growth";
import { grownMetric, inOrder, metricNamed } from "../format/metrics";
import { formatValue } from "../format/units";
import { Disclosure, Segments, Select } from "./controls";
import { Card, Facts, Table } from "./layout";
import { useSideNames } from "./results";
import { Loaded } from "./states";

const AXES: Record<Axes, string> = { log: "Log", linear: "Linear" };

export function SweepCard({ comparison }: { comparison: Comparison }) {
  const { result } = comparison;
  const names = useSideNames(comparison);
  const sweeps = result?.sweeps ?? [];
  const regressed = (sweep: Sweep) => Number(watchedIn(sweep, result)[0]?.verdict === "regressed");
  const offered = sweeps.toSorted((a, b) => regressed(b) - regressed(a));
  const [sweep, choose] = useChoice("sweep", offered, ({ name }) => name);
  if (!sweep) return null;
  return (
    <Plot {...{ sweep, result, names }}>
      <Select
        label="Sweep"
        value={sweep.name}
        options={sweeps.map(({ name }) => [name, name])}
        onChange={choose}
      />
    </Plot>
  );
}

export function SweepOf({ comparison }: { comparison: number }) {
  return (
    <Loaded query={useComparison(comparison)}>{(data) => <SweepCard comparison={data} />}</Loaded>
  );
}

/** Regressions first. */
function watchedIn({ points, curves }: Sweep, result: ComparisonResult | null) {
  const own = new Set([...points, ...curves].map(({ scenario }) => scenario));
  return (result?.metrics ?? [])
    .filter(({ scenario }) => own.has(scenario))
    .sort((a, b) => Number(b.verdict === "regressed") - Number(a.verdict === "regressed"));
}

interface PlotProps {
  sweep: Sweep;
  result: ComparisonResult | null;
  names: SideNames;
  children: ReactNode;
}

function Plot({ sweep, result, names, children }: PlotProps) {
  const { parameters, points, curves } = sweep;
  const [query, change] = useView();
  const watched = watchedIn(sweep, result);
  const measured = inOrder(metricsOf(sweep));
  const first = watched.map(({ metric }) => grownMetric(metric) ?? metric);
  const metrics = [...new Set([...first.filter((name) => measured.includes(name)), ...measured])];
  const [metric = "p50", chooseMetric] = useChoice("plot", metrics, String);
  const [along, chooseAlong] = useChoice("along", parameters, ({ name }) => name);
  const scales: Axes[] = along && canBeLog(along) ? ["log", "linear"] : ["linear"];
  const [axes = "linear", chooseAxes] = useChoice("axes", scales, String);

  const telling = [...points, ...curves].find(({ scenario }) => scenario === watched[0]?.scenario);
  const others = parameters.filter((each) => each !== along);
  const held = Object.fromEntries(
    others.map(({ name, values }) => {
      const wishes = [query.get(`at.${name}`), telling?.values[name], values[0]];
      return [name, wishes.find((each) => values.includes(each ?? "")) ?? ""];
    }),
  );
  if (!along) return null;

  const curve = having(curves, held).find((each) => each.along === along.name);
  const { unit } = metricNamed(metric);
  const growth = sidesWith(curve?.exponents ?? {}, (side) => side[metric]);
  const sides = sidesWith(points[0]?.metrics ?? {}, (side) => side).map(([side]) => side);
  return (
    <Card
      title={`Sweep of ${sweep.name}`}
      note={`The median round at each point, with its 95% interval.${curve ? " An exponent leaves out the fixed part of a cost, so it can be steeper than the line." : ""}`}
      controls={
        <>
          {children}
          <Select
            label="Metric to plot"
            value={metric}
            options={metrics.map((name) => [name, metricNamed(name).label])}
            onChange={chooseMetric}
          />
          <Select
            label="Parameter"
            value={along.name}
            options={parameters.map(({ name }) => [name, `against ${name}`])}
            onChange={chooseAlong}
          />
          {others.map(({ name, values }) => (
            <Select
              key={name}
              label={`Value of ${name}`}
              value={held[name] ?? ""}
              options={values.map((value) => [value, `${name} = ${value}`])}
              onChange={(value) => change({ [`at.${name}`]: value })}
            />
          ))}
          <Segments
            label="Axes"
            value={axes}
            options={scales.map((each) => [each, AXES[each]])}
            onChange={chooseAxes}
          />
        </>
      }
    >
      {growth.length > 0 && (
        <Facts
          facts={Object.fromEntries(
            growth.map(([side, each]) => [`${SIDE_LABELS[side]}'s growth`, growthText(each)]),
          )}
        />
      )}
      <SweepChart {...{ points, along, metric, axes, names }} held={JSON.stringify(held)} />
      <Disclosure name="points" summary="Every point as a table">
        {() => (
          <Table label="Points" columns={["Point", ...sides.map((side) => SIDE_LABELS[side])]}>
            {points.map(({ scenario, metrics }) => (
              <tr key={scenario}>
                <th scope="row">{scenario}</th>
                {sides.map((side) => (
                  <td key={side}>{formatValue(metrics[side]?.[metric]?.value, unit)}</td>
                ))}
              </tr>
            ))}
          </Table>
        )}
      </Disclosure>
      {curve && (
        <Disclosure name="growth" summary="Growth of every metric">
          {() => <GrowthTable curve={curve} />}
        </Disclosure>
      )}
    </Card>
  );
}

interface ChartProps {
  points: SweepPoint[];
  along: SweptParameter;
  /** The other parameters' values, as JSON, so that the same ones do not draw it again. */
  held: string;
  metric: string;
  axes: Axes;
  names: SideNames;
}

function SweepChart({ points, along, held, metric, axes, names }: ChartProps) {
  const palette = usePalette();
  const figure = useMemo(() => {
    const shown = having(points, JSON.parse(held) as Record<string, string>);
    return sweepFigure(shown, along, metric, axes, names, palette);
  }, [points, held, along, metric, axes, names, palette]);
  return <Chart figure={figure} label={`${metricNamed(metric).label} against ${along.name}`} />;
}

function GrowthTable({ curve }: { curve: SweepCurve }) {
  const sides = sidesWith(curve.exponents, (side) => side);
  return (
    <Table label="Growth" columns={["Metric", ...sides.map(([side]) => SIDE_LABELS[side])]}>
      {inOrder(sides.flatMap(([, exponents]) => Object.keys(exponents))).map((metric) => (
        <tr key={metric}>
          <th scope="row">{metricNamed(metric).label}</th>
          {sides.map(([side, { [metric]: estimate }]) => (
            <td key={side}>{estimate ? growthText(estimate) : "none"}</td>
          ))}
        </tr>
      ))}
    </Table>
  );
}
