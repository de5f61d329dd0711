/** Picked commits in an address, each as its depth and hash: `12-abc123,40-def456`. */

export interface Pick {
  depth: number;
  sha: string;
}

export function picksIn(text: string | null): Pick[] {
  const found = (text ?? "").split(",").map((each) => /^(\d{1,9})-([0-9a-f]{7,64})$/.exec(each));
  return found
    .flatMap((match) => (match?.[2] ? { depth: Number(match[1]), sha: match[2] } : []))
    .slice(-2);
}

export function picksText(picks: Pick[]): string {
  return picks.map(({ depth, sha }) => `${depth}-${sha}`).join(",");
}

/** A third pick takes the place of the first. */
export function toggled(picks: Pick[], { depth, sha }: Pick): Pick[] {
  const others = picks.filter((each) => each.sha !== sha);
  return others.length < picks.length ? others : [...picks, { depth, sha }].slice(-2);
}
