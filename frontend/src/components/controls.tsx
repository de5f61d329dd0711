import { type ReactNode, useEffect, useState } from "react";
import { Link, useSearchParams } from "react-router";

import type { Page } from "../api/queries";

interface SelectProps {
  label: string;
  value: string;
  options: (readonly [value: string, label: string])[];
  onChange: (value: string) => void;
}

export function Select({ label, value, options, onChange }: SelectProps) {
  if (options.length < 2) return null;
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.target.value)}>
      {options.map(([key, text]) => (
        <option key={key} value={key}>
          {text}
        </option>
      ))}
    </select>
  );
}

/** Its content is made only once it is open, since a table may have thousands of rows. */
export function Disclosure({ summary, children }: { summary: string; children: () => ReactNode }) {
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {open && children()}
    </details>
  );
}

export function Pager({ page: { limit, offset }, count }: { page: Page; count: number }) {
  const [query] = useSearchParams();
  const [current, last] = [offset / limit + 1, Math.max(1, Math.ceil(count / limit))];
  if (last === 1 && current === 1) return null;
  const to = (page: number) => {
    const next = new URLSearchParams(query);
    next.set("page", String(Math.min(page, last)));
    return { search: next.toString() };
  };
  return (
    <nav className="row small" aria-label="Pages">
      {current > 1 && <Link to={to(current - 1)}>Previous</Link>}
      <span className="muted">
        Page {current} of {last}
      </span>
      {current < last && <Link to={to(current + 1)}>Next</Link>}
    </nav>
  );
}

export function Command({ text }: { text: string }) {
  const [outcome, setOutcome] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(() => setOutcome(undefined), 2000);
    return () => clearTimeout(timer);
  }, [outcome]);
  const copy = () => {
    navigator.clipboard.writeText(text).then(
      () => setOutcome("Copied"),
      () => setOutcome("Not allowed"),
    );
  };
  return (
    <div className="command">
      <code>{text}</code>
      {/* Browsers give the clipboard only to HTTPS and loopback. */}
      {window.isSecureContext && (
        <button onClick={copy} aria-live="polite">
          {outcome ?? "Copy"}
        </button>
      )}
    </div>
  );
}
