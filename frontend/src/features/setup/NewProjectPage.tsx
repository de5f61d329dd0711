import { useEffect, useRef, useState } from "react";
import { useNavigate } from "react-router";

import { parseWholeNumber, useQueryParams } from "@/shared/browser/url";
import { PageHeader, Stepper } from "@/shared/ui";
import { EMPTY_DRAFT, STEPS } from "./steps";

export function NewProjectPage() {
  // The draft holds credentials, so it stays out of the URL, and a reload starts again.
  const [draft, setDraft] = useState(EMPTY_DRAFT);
  const [passed, setPassed] = useState(0);
  const [query, change] = useQueryParams();
  const navigate = useNavigate();
  const index = Math.max(0, Math.min((parseWholeNumber(query.get("step")) ?? 1) - 1, passed));
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    if (index > 0) heading.current?.focus();
  }, [index]);
  const step = STEPS[index];
  if (!step) return null;
  const go = (to: number) => change({ step: to + 1 }, { undoable: true });
  return (
    <div className="stack narrow">
      <PageHeader name="New project" />
      <Stepper steps={STEPS.map(({ name }) => name)} reached={index} />
      <section className="card" aria-label={step.name}>
        <h2 ref={heading} tabIndex={-1}>
          {step.question}
        </h2>
        <step.Form
          draft={draft}
          edit={(changes) => setDraft((before) => ({ ...before, ...changes }))}
          back={
            index > 0 && (
              <button type="button" onClick={() => go(index - 1)}>
                Back
              </button>
            )
          }
          next={() => {
            if (index === STEPS.length - 1)
              return navigate(`/projects/${draft.name}`, { replace: true });
            setPassed(Math.max(passed, index + 1));
            go(index + 1);
          }}
        />
      </section>
    </div>
  );
}
