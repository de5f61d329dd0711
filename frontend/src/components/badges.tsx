/** Every state has a word and a shape as well as a colour. */

import type { Delivery, FindingBrief, RunBrief, Verdict } from "../api/types";

const ICONS = {
  bad: "M6 1.5 11 10.5H1ZM6 5v2",
  failed: "M2.5 2.5l7 7m0-7-7 7",
  warn: "M3.8 4a2.2 2.2 0 1 1 2.2 2.3v1M6 10.2v.1",
  good: "M2 6.5 5 9.5 10 3",
  calm: "M2.5 4.3h7m-7 3.4h7",
  waiting: "M6 1.5a4.5 4.5 0 1 0 .01 0M6 4v2.3h1.7",
  live: "M6 1.5A4.5 4.5 0 1 1 1.5 6",
};

type Tone = keyof typeof ICONS;

export function Badge({ tone, children }: { tone: Tone; children: string }) {
  return (
    <span className={`badge ${tone}`}>
      <svg viewBox="0 0 12 12" aria-hidden>
        <path d={ICONS[tone]} />
      </svg>
      {children}
    </span>
  );
}

export const VERDICT_TONES: Record<Verdict, Tone> = {
  regressed: "bad",
  failed: "failed",
  inconclusive: "warn",
  improved: "good",
  unchanged: "calm",
};

export function VerdictBadge({ verdict, suspect }: { verdict: Verdict | null; suspect?: boolean }) {
  if (suspect) return <Badge tone="bad">suspect</Badge>;
  if (!verdict) return <Badge tone="calm">measured</Badge>;
  return <Badge tone={VERDICT_TONES[verdict]}>{verdict}</Badge>;
}

export function RunBadge({ run: { state, verdict, suspect } }: { run: RunBrief }) {
  if (state === "finished") return <VerdictBadge verdict={verdict} suspect={suspect} />;
  if (state === "failed") return <VerdictBadge verdict="failed" />;
  if (state === "cancelled") return <Badge tone="calm">cancelled</Badge>;
  return <Badge tone={state === "queued" ? "waiting" : "live"}>{state}</Badge>;
}

export function FindingBadge({ state }: { state: FindingBrief["state"] }) {
  const tones = {
    open: "bad",
    acknowledged: "waiting",
    accepted: "calm",
    fixed: "good",
    false: "calm",
  } as const;
  return <Badge tone={tones[state]}>{state}</Badge>;
}

export function DeliveryBadge({ state }: { state: Delivery["state"] }) {
  const tones = { pending: "waiting", sent: "good", failed: "failed" } as const;
  return <Badge tone={tones[state]}>{state}</Badge>;
}
