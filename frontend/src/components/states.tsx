/** Loading, empty and error states. */

import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link, Navigate } from "react-router";

import { useLoginAddress } from "../address";
import { hasStatus } from "../api/client";

export function Notice({
  tone,
  children,
}: {
  tone: "bad" | "warn" | "good" | "live";
  children: ReactNode;
}) {
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}

export function Empty({ children }: { children: ReactNode }) {
  return <p className="empty">{children}</p>;
}

/** A page with nothing to show but why, and what to do next. */
export function Blank({ title, children }: { title: string; children: ReactNode }) {
  return (
    <div className="card welcome">
      <title>{`${title} · Tailwatch`}</title>
      <h1>{title}</h1>
      {children}
    </div>
  );
}

export function DeadEnd({ title = "Not found", message }: { title?: string; message: string }) {
  return (
    <Blank title={title}>
      <p className="muted">{message}</p>
      <Link to="/">See all projects</Link>
    </Blank>
  );
}

interface Props<T> {
  query: UseQueryResult<T>;
  /** The whole page hangs on this query. */
  page?: boolean;
  children: (data: T) => ReactNode;
}

export function Loaded<T>({ query, page = false, children }: Props<T>) {
  const { data, error } = query;
  const login = useLoginAddress();
  if (page && hasStatus(error, 401) && !query.isFetching) return <Navigate to={login} replace />;
  if (data !== undefined) {
    return (
      <>
        {page && error && <Notice tone="warn">{error.message} This may be out of date.</Notice>}
        {children(data)}
      </>
    );
  }
  if (!error) {
    return (
      <div className={page ? "skeleton tall" : "skeleton"} role="status" aria-label="Loading" />
    );
  }
  if (page && hasStatus(error, 404)) return <DeadEnd message={error.message} />;
  return (
    <Notice tone="bad">
      <div className="row spread">
        {error.message}
        <button onClick={() => void query.refetch()}>Try again</button>
      </div>
    </Notice>
  );
}
