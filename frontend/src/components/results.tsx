import type { ComparisonResult, Lease } from "../api/types";
import { formatShare } from "../format/units";
import { Facts } from "./layout";
import { Notice } from "./states";
import { Sha } from "./text";

/** An error's first line is its cause, and the rest is the tail of the log. */
export function Problems({ result }: { result: ComparisonResult | null }) {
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
      {result.warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          <strong>Warning:</strong> {warning}
        </Notice>
      ))}
    </>
  );
}

export function LeaseFacts({ lease }: { lease: Lease }) {
  return (
    <Facts
      facts={{
        Fleet: lease.fleet,
        "Machine class": lease.machine_class,
        Steal: lease.steal !== null && `${formatShare(lease.steal)} of CPU time`,
        Resolves:
          lease.resolution === null
            ? "Not measured"
            : `Changes of ${formatShare(lease.resolution)} or more, by a check on identical builds`,
      }}
    />
  );
}
