import { type ReactNode, useId } from "react";
import { Link, NavLink } from "react-router";

interface HeaderProps {
  /** The page's short name, for the tab and the trail. */
  name: string;
  project?: string;
  runId?: number;
  heading?: string;
  /** For the browser's tab alone, on a page with no trail. */
  within?: string;
  badge?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function PageHeader(props: HeaderProps) {
  const {
    name,
    project,
    runId,
    heading = name,
    within = project,
    badge,
    actions,
    children,
  } = props;
  return (
    <header className="page-header">
      <title>{[name, within, "Tailwatch"].filter(Boolean).join(" · ")}</title>
      {project && (
        <nav aria-label="Breadcrumb">
          <Link to="/">Projects</Link>
          <Link to={`/projects/${project}`}>{project}</Link>
          {runId && <Link to={`/runs/${runId}`}>Run {runId}</Link>}
          <span aria-current="page">{name}</span>
        </nav>
      )}
      <div className="row">
        <h1>{heading}</h1>
        {badge}
        {actions && <div className="row actions">{actions}</div>}
      </div>
      {children && <p className="muted">{children}</p>}
    </header>
  );
}

export function Tabs({ label, tabs }: { label: string; tabs: [to: string, text: string][] }) {
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(([to, text], index) => (
        <NavLink key={to} to={to} end={index === 0}>
          {text}
        </NavLink>
      ))}
    </nav>
  );
}

export function Stepper({
  label,
  steps,
  reached,
}: {
  label: string;
  steps: string[];
  reached: number;
}) {
  return (
    <ol className="steps" aria-label={label}>
      {steps.map((step, index) => (
        <li
          key={step}
          className={index < reached ? "done" : undefined}
          aria-current={index === reached ? "step" : undefined}
        >
          {step}
        </li>
      ))}
    </ol>
  );
}

export function Stat({
  label,
  value,
  children,
}: {
  label: string;
  value: string;
  children?: ReactNode;
}) {
  return (
    <div className="stat">
      <span className="muted small">{label}</span>
      <strong>{value}</strong>
      <span className="muted small">{children}</span>
    </div>
  );
}

interface CardProps {
  title: string;
  note?: ReactNode;
  controls?: ReactNode;
  children: ReactNode;
}

export function Card({ title, note, controls, children }: CardProps) {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <div className="row spread">
        <h2 id={id}>{title}</h2>
        {controls && <div className="row controls">{controls}</div>}
      </div>
      {note && <p className="note muted small">{note}</p>}
      {children}
    </section>
  );
}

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

/** Entries with no value are left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(facts)
        .filter(([, value]) => Boolean(value))
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
