export function unique<T>(items: readonly T[]): T[] {
  return [...new Set(items)];
}

/** The items, with those that pass `test` moved to the front. */
export function passingFirst<T>(items: readonly T[], test: (item: T) => boolean): T[] {
  return items.toSorted((a, b) => Number(test(b)) - Number(test(a)));
}

/** Joins the parts that have a value, so that a caller can write `condition && text`. */
export function joinParts(parts: (string | false | null | undefined)[], separator = " · "): string {
  return parts.filter(Boolean).join(separator);
}
