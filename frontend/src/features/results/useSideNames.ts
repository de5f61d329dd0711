import { useMemo } from "react";

import type { Comparison, ComparisonBrief } from "@/shared/api/types";
import { shortSha } from "@/shared/format";

/** The names of base and head for legends. They are memoised so that charts do not redraw. */
export function useSideNames({ base, head, result }: ComparisonBrief & Partial<Comparison>) {
  const before = base?.sha;
  const after = head.sha;
  const contrast = result?.contrast;
  return useMemo(
    () =>
      contrast
        ? { base: `Base, ${contrast.base}`, head: `Head, ${contrast.head}` }
        : { base: `Base, ${shortSha(before ?? "")}`, head: `Head, ${shortSha(after)}` },
    [before, after, contrast],
  );
}
