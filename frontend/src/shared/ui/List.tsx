import type { ReactNode } from "react";

import { Empty } from "./states";

interface Props<T> {
  items: T[];
  /** Shown when there are no items. */
  empty: ReactNode;
  children: (item: T) => ReactNode;
}

export function List<T>({ items, empty, children }: Props<T>) {
  return items.length ? <ul className="list">{items.map(children)}</ul> : <Empty>{empty}</Empty>;
}
