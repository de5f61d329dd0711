import type { Sides } from "@/shared/api/types";
import { SIDE_LABELS, SIDES } from "@/shared/format";
import { Card, Table } from "@/shared/ui";
import { counterRows } from "./counters";

export function CountersCard({ sides }: { sides: Sides }) {
  const present = SIDES.filter((side) => side in sides);
  const rows = counterRows(sides, present);
  if (!rows.length) return null;
  return (
    <Card title="Counters" note="Over all rounds. Those that stayed at zero are left out.">
      <Table label="Counters" columns={["Counter", ...present.map((side) => SIDE_LABELS[side])]}>
        {rows.map(({ name, label, values }) => (
          <tr key={name}>
            <th scope="row" className="wraps" title={name}>
              {label}
            </th>
            {values.map((value, index) => (
              <td key={index}>{value}</td>
            ))}
          </tr>
        ))}
      </Table>
    </Card>
  );
}
