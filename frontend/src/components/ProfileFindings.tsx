/** What a profile found, without its stacks. */

import type { ReactNode } from "react";
import { Link } from "react-router";

import type { FunctionChange, ProfileSummary } from "../api/profiles";
import { costText, profileAddress, signed } from "../format/profiles";
import { formatInterval, formatValue } from "../format/units";
import { Card, Table } from "./layout";
import { Notice } from "./states";

const NAMED_IN_A_FINDING = 5;

export const costName = ({ of_cpu }: ProfileSummary) => `${of_cpu ? "CPU" : "cost"} per request`;

export function OffCpu({ profile }: { profile: ProfileSummary }) {
  if (!profile.off_cpu) return null;
  const { extra_latency_ns: extra, unit } = profile;
  return (
    <Notice tone="warn">
      <strong>The extra time was not on the CPU.</strong> Requests take{" "}
      {extra != null && formatValue(extra, "ns")} longer, while {costName(profile)} went{" "}
      {costText(profile, unit)}. Look for a sleep, a lock, or a wait for a disk or another service.
    </Notice>
  );
}

interface TableProps {
  profile: ProfileSummary;
  functions: FunctionChange[];
  /** Makes a function's name lead to it in the flame graph. */
  linked: (name: string, text: ReactNode) => ReactNode;
}

export function FunctionTable({ profile, functions, linked }: TableProps) {
  const change = (value: number) => signed(value, profile.unit);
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
            {!own && <span className="chip">with what it calls</span>}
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

/** For a finding: the functions that rose the most. */
export function WhyCard({ profile, comparison }: { profile: ProfileSummary; comparison: number }) {
  const address = (name?: string) => profileAddress(comparison, profile.scenario, name);
  const rises = profile.functions.filter(({ base, head }) => head > base);
  return (
    <Card
      title="Why"
      note={`From profiles of both commits under the same load, by ${costName(profile)}.`}
      controls={
        <Link className="small" to={address()}>
          Flame graph
        </Link>
      }
    >
      <OffCpu profile={profile} />
      <FunctionTable
        profile={profile}
        functions={rises.slice(0, NAMED_IN_A_FINDING)}
        linked={(name, text) => <Link to={address(name)}>{text}</Link>}
      />
    </Card>
  );
}
