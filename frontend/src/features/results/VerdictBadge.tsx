import type { Verdict } from "@/shared/api/types";
import { Badge, type Tone } from "@/shared/ui";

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
