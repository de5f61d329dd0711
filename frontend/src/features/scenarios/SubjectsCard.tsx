import { distributionFigure } from "@/features/results/distributionFigure";
import type { Sides, SubjectFigures } from "@/shared/api/types";
import { useUrlChoice } from "@/shared/browser/url";
import { Chart } from "@/shared/charts/Chart";
import { formatCount, formatValue, type SideNames, sidesWith, unique } from "@/shared/format";
import { Card, Select, Table } from "@/shared/ui";

const rate = ({ per_second, kind }: SubjectFigures) =>
  formatValue(per_second, kind === "handshakes" ? "handshakes/s" : "1/s");
const ofRequests = (text: (each: SubjectFigures) => string) => (each: SubjectFigures) =>
  each.kind === "requests" ? text(each) : "";

const COLUMNS: Record<string, (each: SubjectFigures) => string> = {
  Rate: rate,
  p50: (each) => formatValue(each.p50_ns, "ns"),
  p99: (each) => formatValue(each.p99_ns, "ns"),
  "First byte": ofRequests((each) => formatValue(each.ttfb_ns, "ns")),
  Bandwidth: ofRequests((each) => formatValue(each.bytes_per_second, "bytes/s")),
  Errors: (each) => formatCount(each.sent - each.succeeded),
  "Failed checks": ofRequests((each) => formatCount(each.failed_checks)),
};

function onEachSide(sides: Sides, name: string | undefined) {
  return sidesWith(sides, ({ subjects }) => subjects.find((each) => each.name === name));
}

/** Shown only where a scenario names its loads or requests, or has several. */
export function SubjectsCard({ sides, names }: { sides: Sides; names: SideNames }) {
  const subjects = Object.values(sides).flatMap((side) => side.subjects);
  const all = unique(subjects.map(({ name }) => name));
  const [chosen, choose] = useUrlChoice("subject", all);
  const curves = onEachSide(sides, chosen).map(
    ([side, each]) => [side, each.distribution] as const,
  );
  const distributions = Object.fromEntries(curves);
  if (!chosen) return null;
  return (
    <Card
      title="By load and request"
      note={"base" in sides ? "Over all rounds: base → head." : "Over all rounds."}
    >
      <Table label="Each load and request" columns={["Name", ...Object.keys(COLUMNS)]}>
        {all.map((name) => {
          const own = onEachSide(sides, name).map(([, each]) => each);
          return (
            <tr key={name}>
              <th scope="row">
                {name} {own[0]?.of === "load" && <span className="chip">load</span>}
              </th>
              {Object.entries(COLUMNS).map(([column, text]) => (
                <td key={column}>{unique(own.map(text)).join(" → ")}</td>
              ))}
            </tr>
          );
        })}
      </Table>
      <div className="row controls">
        <h3>Latency of</h3>
        <Select label="Load or request" value={chosen} options={all} onChange={choose} />
      </div>
      <Chart
        draw={(palette) => distributionFigure({ distributions }, names, palette)}
        label={`Latency by percentile of ${chosen}`}
      />
    </Card>
  );
}
