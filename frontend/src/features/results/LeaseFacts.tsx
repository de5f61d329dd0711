import type { Lease } from "@/shared/api/types";
import { formatShare } from "@/shared/format";
import { Facts } from "@/shared/ui";

export function LeaseFacts({ lease }: { lease: Lease }) {
  return (
    <Facts
      facts={{
        Fleet: lease.fleet,
        "Machine class": lease.machine_class,
        Steal: lease.steal !== null && `${formatShare(lease.steal)} of CPU time`,
        Resolution:
          lease.resolution === null
            ? "Not measured"
            : `${formatShare(lease.resolution)}, the smallest change that a check on identical builds could tell from none`,
      }}
    />
  );
}
