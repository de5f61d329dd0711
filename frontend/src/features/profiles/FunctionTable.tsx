import type { ReactNode } from "react";

import type { FunctionChange, ProfileSummary } from "@/shared/api/types";
import { formatInterval, formatValue } from "@/shared/format";
import { Notice, Table } from "@/shared/ui";
import { costChangeText, costName, formatSigned } from "./text";

export function OffCpuNotice({ profile }: { profile: ProfileSummary }) {
  if (!profile.off_cpu) return null;
  const { extra_latency_ns: extra, unit } = profile;
  return (
    <Notice tone="warn">
      <strong>The extra time was not on the CPU.</strong> Requests take{" "}
      {extra != null && formatValue(extra, "ns")} longer, while {costName(profile)} went{" "}
      {costChangeText(profile, unit)}. Look for a sleep, a lock, or a wait for a disk or another
      service.
    </Notice>
  );
}

interface TableProps {
  profile: ProfileSummary;
  functions: FunctionChange[];
  /** Wraps a function's name in a link to that function in the flame graph. */
  linked: (name: string, text: ReactNode) => ReactNode;
}

export function FunctionTable({ profile, functions, linked }: TableProps) {
  const change = (value: number) => formatSigned(value, profile.unit);
  if (!functions.length) {
    if (profile.off_cpu) return null;
    return <p>No function&apos;s {costName(profile)} rose beyond noise.</p>;
  }
  return (
    <Table
      label="Functions that moved"
      columns={["Function", "Change", "Interval", "Base", "Head"]}
    >
      {functions.map(({ function: name, own, base, head, low, high }) => (
        <tr key={`${own} ${name}`}>
          <th scope="row" className="wraps symbol">
            {linked(name, <code>{name}</code>)}{" "}
            {!own && <span className="chip">includes its callees</span>}
          </th>
          <td className={head > base ? "bad toned" : "good toned"}>{change(head - base)}</td>
          <td className="muted">{formatInterval(low, high, change)}</td>
          <td>{formatValue(base, profile.unit)}</td>
          <td>{formatValue(head, profile.unit)}</td>
        </tr>
      ))}
    </Table>
  );
}
