import { Fragment, type ReactNode, useEffect, useEffectEvent, useState } from "react";
import { Link } from "react-router";

import { useView, withChanges } from "../address";
import type { Page } from "../api/polling";
import { useSettled } from "../hooks";
import { Notice } from "./states";

export type Choices = (readonly [value: string, label: string])[];

interface ChoiceProps {
  label: string;
  value: string;
  options: Choices;
  onChange: (value: string) => void;
}

export function Select({ label, value, options, onChange }: ChoiceProps) {
  if (options.length < 2) return null;
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.target.value)}>
      <Options of={options} />
    </select>
  );
}

export function Options({ of }: { of: Choices }) {
  return of.map(([key, text]) => (
    <option key={key} value={key}>
      {text}
    </option>
  ));
}

/** A choice among a few, all in sight. */
export function Segments({ label, value, options, onChange }: ChoiceProps) {
  if (options.length < 2) return null;
  return (
    <div className="segments" role="group" aria-label={label}>
      {options.map(([key, text]) => (
        <button key={key} type="button" aria-pressed={key === value} onClick={() => onChange(key)}>
          {text}
        </button>
      ))}
    </div>
  );
}

/** It reports when the typing pauses, and follows a `value` that changes from elsewhere. */
export function SearchBox(props: Omit<ChoiceProps, "options"> & { maxLength: number }) {
  const { label, value, maxLength, onChange } = props;
  const [typed, setTyped] = useState<string>();
  const settled = useSettled(typed);
  const report = useEffectEvent(onChange);
  useEffect(() => {
    if (settled !== undefined) report(settled);
  }, [settled]);
  return (
    <input
      {...{ type: "search", "aria-label": label, placeholder: label, maxLength }}
      value={typed ?? value}
      onChange={({ target }) => setTyped(target.value)}
      onBlur={() => {
        if (typed !== undefined && typed !== value) onChange(typed);
        setTyped(undefined);
      }}
    />
  );
}

export function Downloads({ label, files }: { label: string; files: Record<string, string> }) {
  return (
    <div className="row downloads small" role="group" aria-label={label}>
      <span className="muted">{label}</span>
      {Object.entries(files).map(([format, href]) => (
        <a key={format} className="button" href={href} download>
          {format}
        </a>
      ))}
    </div>
  );
}

interface DisclosureProps {
  /** Its key in the address. */
  name: string;
  summary: string;
  children: () => ReactNode;
}

/** Its content is made only once it is open, since a table may have thousands of rows. */
export function Disclosure({ name, summary, children }: DisclosureProps) {
  const [query, change] = useView();
  const open = query.get(name) === "open";
  return (
    <details open={open}>
      <summary
        onClick={(event) => {
          event.preventDefault();
          change({ [name]: open ? null : "open" });
        }}
      >
        {summary}
      </summary>
      {open && children()}
    </details>
  );
}

export function Pager({ page: { limit, offset }, count }: { page: Page; count: number }) {
  const [query] = useView();
  const [current, last] = [offset / limit + 1, Math.max(1, Math.ceil(count / limit))];
  if (last === 1 && current === 1) return null;
  const to = (page: number) => ({ search: withChanges(query, { page: Math.min(page, last) }) });
  return (
    <nav className="row small pager" aria-label="Pages">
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
      <code>
        {text.split(" ").map((word, index) => (
          <Fragment key={index}>
            {index > 0 && " "}
            <span className="word">{word}</span>
          </Fragment>
        ))}
      </code>
      {/* Browsers give the clipboard only to HTTPS and loopback. */}
      {window.isSecureContext && (
        <button type="button" onClick={copy} aria-live="polite">
          {outcome ?? "Copy"}
        </button>
      )}
    </div>
  );
}

/** Something that the server says only once. */
export function Secret({ about, text }: { about: string; text: string }) {
  return (
    <Notice tone="good">
      {about}
      <Command text={text} />
    </Notice>
  );
}
