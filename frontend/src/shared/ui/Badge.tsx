/** Every state has a word and a shape as well as a colour. */

const ICONS = {
  bad: "M6 1.5 11 10.5H1ZM6 5v2",
  failed: "M2.5 2.5l7 7m0-7-7 7",
  warn: "M3.8 4a2.2 2.2 0 1 1 2.2 2.3v1M6 10.2v.1",
  good: "M2 6.5 5 9.5 10 3",
  calm: "M2.5 4.3h7m-7 3.4h7",
  waiting: "M6 1.5a4.5 4.5 0 1 0 .01 0M6 4v2.3h1.7",
  live: "M6 1.5A4.5 4.5 0 1 1 1.5 6",
};

export type Tone = keyof typeof ICONS;

export function Badge({ tone, children }: { tone: Tone; children: string }) {
  return (
    <span className={`badge ${tone}`}>
      <svg viewBox="0 0 12 12" aria-hidden>
        <path d={ICONS[tone]} />
      </svg>
      {children}
    </span>
  );
}
