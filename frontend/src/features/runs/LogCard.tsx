import { useLayoutEffect, useRef } from "react";

import { Badge, Card, Empty, Loaded, Notice } from "@/shared/ui";
import { useRunLog } from "./queries";

// Laying out much more than this, at every new line, would freeze the page.
const MAX_SHOWN = 200_000;

export function LogCard({ id, live }: { id: number; live: boolean }) {
  const query = useRunLog(id, live);
  const text = query.data?.text ?? "";
  const cut = text.length > MAX_SHOWN;
  return (
    <Card
      title="Log"
      note={cut && "Only its end is shown. Save it to see the whole."}
      controls={
        <>
          {live && <Badge tone="live">following</Badge>}
          {text && <button onClick={() => save(text, `run-${id}.log`)}>Save</button>}
        </>
      }
    >
      <Loaded query={query}>
        {({ expired, note }) => (
          <>
            {note && !expired && <Notice tone="warn">{note}</Notice>}
            {text && <LogText text={text.slice(-MAX_SHOWN)} />}
            {!text && expired && <Empty>{note}</Empty>}
            {!text && !note && <Empty>Nothing has been logged.</Empty>}
          </>
        )}
      </Loaded>
    </Card>
  );
}

function save(text: string, download: string) {
  const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  Object.assign(document.createElement("a"), { href, download }).click();
  URL.revokeObjectURL(href);
}

/** Follows the end, unless the reader has scrolled away from it. */
function LogText({ text }: { text: string }) {
  const ref = useRef<HTMLPreElement>(null);
  const atEnd = useRef(true);
  useLayoutEffect(() => {
    if (atEnd.current) ref.current?.scrollTo(0, ref.current.scrollHeight);
  }, [text]);
  return (
    <pre
      ref={ref}
      className="log"
      tabIndex={0}
      role="group"
      aria-label="The run's log"
      onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
        atEnd.current = scrollHeight - scrollTop - clientHeight < 8;
      }}
    >
      {text}
    </pre>
  );
}
