import { useState } from "react";

import { useApiMutation } from "@/shared/api/queryClient";

interface ActionProps<T> {
  send: () => Promise<T>;
  onDone?: (result: T) => unknown;
  /** For what cannot be undone. The first click shows this warning, and the second confirms. */
  warning?: string;
  /** Names the item for screen readers, where many rows have the same button. */
  about?: string;
  primary?: boolean;
  children: string;
}

export function ActionButton<T>({
  send,
  onDone,
  warning,
  about,
  primary,
  children,
}: ActionProps<T>) {
  const [warned, setWarned] = useState(false);
  const change = useApiMutation(send, onDone);
  const text = warned ? `Yes, ${children.toLowerCase()}` : children;
  const press = () => {
    setWarned(Boolean(warning) && !warned);
    if ((warned || !warning) && !change.isPending) change.mutate();
  };
  const said = warned ? warning : change.error?.message;
  return (
    <span className="action">
      {said && (
        <span role="alert" className="small">
          {said}
        </span>
      )}
      <button
        type="button"
        className={warned ? "danger" : primary ? "primary" : undefined}
        aria-label={about && `${text}: ${about}`}
        aria-busy={change.isPending}
        onClick={press}
        onBlur={() => setWarned(false)}
      >
        {text}
      </button>
    </span>
  );
}
