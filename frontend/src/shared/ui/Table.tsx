import type { PropsWithChildren, ReactNode } from "react";

interface TableProps {
  label: string;
  columns: string[];
  children: ReactNode;
}

/** Scrolls sideways on a phone, and takes the focus so that keys can scroll it. */
export function Table({ label, columns, children }: TableProps) {
  return (
    <div className="scrolls" tabIndex={0} role="group" aria-label={label}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column} scope="col">
                {column}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

type RowProps = PropsWithChildren<{ header: ReactNode; wraps?: boolean }>;

/** `wraps` lets a long header break across lines. The children are the row's other cells. */
export function Row({ header, wraps, children }: RowProps) {
  return (
    <tr>
      <th scope="row" className={wraps ? "wraps" : undefined}>
        {header}
      </th>
      {children}
    </tr>
  );
}
