import type { Sides } from "@/shared/api/types";
import { Chart } from "@/shared/charts/Chart";
import { formatValue, type SideNames, SIDES } from "@/shared/format";
import { Card, Disclosure, Row, Table } from "@/shared/ui";
import { QUANTITIES, quantitiesIn, timelineFigure } from "./timelineFigure";

export function TimelineCard({ sides, names }: { sides: Sides; names: SideNames }) {
  const quantities = quantitiesIn(sides);
  if (!quantities.length) return null;
  const present = SIDES.filter((side) => side in sides);
  return (
    <Card
      title="Over time"
      note="Each side’s time under load, with its rounds laid end to end. Here latency counts from the send, not from when a request was due."
      controls={present.map((side) => (
        <span key={side} className={`key ${side}`}>
          {names[side]}
        </span>
      ))}
    >
      <div className="multiples">
        {quantities.map((quantity) => (
          <div key={quantity}>
            <h3>{QUANTITIES[quantity].title}</h3>
            <Chart
              draw={(palette) => timelineFigure(sides, quantity, names, palette)}
              label={`${QUANTITIES[quantity].title} over time`}
              size="low"
            />
          </div>
        ))}
      </div>
      <Disclosure name="timeline" summary="Ranges as a table">
        {() => (
          <Table
            label="Ranges over time"
            columns={["Figure", ...present.map((side) => names[side])]}
          >
            {quantities.map((quantity) => {
              const { title, unit } = QUANTITIES[quantity];
              return (
                <Row key={quantity} header={title}>
                  {present.map((side) => {
                    const values = sides[side]?.timeline[quantity]?.values ?? [];
                    const ends = values.length
                      ? [Math.min(...values), Math.max(...values)]
                      : [null];
                    return (
                      <td key={side}>{ends.map((end) => formatValue(end, unit)).join(" to ")}</td>
                    );
                  })}
                </Row>
              );
            })}
          </Table>
        )}
      </Disclosure>
    </Card>
  );
}
