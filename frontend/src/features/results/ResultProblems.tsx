import type { ComparisonResult } from "@/shared/api/types";
import { pluralize } from "@/shared/format";
import { Notice, Sha } from "@/shared/ui";

/** An error's first line is its cause, and the rest is the tail of the log. */
export function ResultProblems({ result }: { result: ComparisonResult | null }) {
  if (!result) return null;
  const [cause, ...tail] = result.error?.trimEnd().split("\n") ?? [];
  return (
    <>
      {cause && (
        <Notice tone="bad">
          <strong>{cause}</strong>
          {result.failed_commit && (
            <p>
              The commit at fault is <Sha sha={result.failed_commit} />.
            </p>
          )}
          {tail.length > 0 && <pre>{tail.join("\n")}</pre>}
        </Notice>
      )}
      {result.suspect && (
        <Notice tone="bad">
          <strong>Suspect: this result does not pass.</strong>
          <p>
            A watched metric is undecided, and may well be worse than its threshold. Its note says
            why, and what to change.
          </p>
        </Notice>
      )}
      {result.warnings.length > 0 && (
        <Notice tone="warn">
          <strong>{pluralize(result.warnings.length, "warning")}</strong>
          <ul className="small">
            {result.warnings.map((warning) => (
              <li key={warning}>{warning}</li>
            ))}
          </ul>
        </Notice>
      )}
    </>
  );
}
