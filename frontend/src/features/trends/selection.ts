/** The URL holds each selected commit as its depth and hash: `12-abc123,40-def456`. */

export interface SelectedCommit {
  depth: number;
  sha: string;
}

export function parseSelection(text: string | null): SelectedCommit[] {
  const found = (text ?? "").split(",").map((each) => /^(\d{1,9})-([0-9a-f]{7,64})$/.exec(each));
  return found
    .flatMap((match) => (match?.[2] ? { depth: Number(match[1]), sha: match[2] } : []))
    .slice(-2);
}

export function formatSelection(selected: SelectedCommit[]): string {
  return selected.map(({ depth, sha }) => `${depth}-${sha}`).join(",");
}

/** Selects or deselects a commit. A third commit replaces the first. */
export function toggleCommit(
  selected: SelectedCommit[],
  { depth, sha }: SelectedCommit,
): SelectedCommit[] {
  const others = selected.filter((each) => each.sha !== sha);
  return others.length < selected.length ? others : [...selected, { depth, sha }].slice(-2);
}
