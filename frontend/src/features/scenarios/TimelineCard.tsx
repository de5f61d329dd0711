import { useMemo } from "react";

import type { Sides } from "@/shared/api/types";
import { Chart, usePalette } from "@/shared/charts/Chart";
import { formatValue, type SideNames, SIDES } from "@/shared/format";
import { Card, Disclosure, Row, Table } from "@/shared/ui";
import { QUANTITIES, quantitiesIn, type Quantity, timelineFigure } from "./timelineFigure";

interface Props {
  sides: Sides;
  names: SideNames;
}

export function TimelineCard({ sides, names }: Props) {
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
          <TimelineChart key={quantity} sides={sides} names={names} quantity={quantity} />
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

function TimelineChart({ sides, names, quantity }: Props & { quantity: Quantity }) {
  const palette = usePalette();
  const figure = useMemo(
    () => timelineFigure(sides, quantity, names, palette),
    [sides, quantity, names, palette],
  );
  const { title } = QUANTITIES[quantity];
  return (
    <div>
      <h3>{title}</h3>
      <Chart figure={figure} label={`${title} over time`} size="low" />
    </div>
  );
}
