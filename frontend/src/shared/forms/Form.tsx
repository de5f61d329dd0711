/** A form that sends its values, and shows the server's error message if that fails. */

import { type ReactNode, useRef } from "react";

import { useApiMutation } from "@/shared/api/queryClient";
import { Notice } from "@/shared/ui";
import { FormValues } from "./values";

interface FormProps<T> {
  submit: string;
  send: (form: FormValues) => Promise<T>;
  onDone?: (result: T) => unknown;
  /** The form adds an item, so it is cleared on success. Other forms show "Saved." */
  adds?: boolean;
  /** Shown beside the submit button. */
  aside?: ReactNode;
  children: ReactNode;
}

export function Form<T>({ submit, send, onDone, adds, aside, children }: FormProps<T>) {
  const ref = useRef<HTMLFormElement>(null);
  const change = useApiMutation(send, (result) => {
    if (adds) ref.current?.reset();
    return onDone?.(result);
  });
  return (
    <form
      ref={ref}
      className="fields"
      method="post"
      onChange={() => change.isSuccess && change.reset()}
      onSubmit={(event) => {
        event.preventDefault();
        if (!change.isPending) change.mutate(new FormValues(new FormData(event.currentTarget)));
      }}
    >
      {children}
      {change.error && <Notice tone="bad">{change.error.message}</Notice>}
      <div className="wide row">
        <button className="primary" aria-busy={change.isPending}>
          {submit}
        </button>
        {aside}
        <span role="status" className="muted small">
          {change.isSuccess && !adds && "Saved."}
        </span>
      </div>
    </form>
  );
}
