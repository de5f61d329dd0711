const RELATIVE = new Intl.RelativeTimeFormat("en");
const ABSOLUTE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const DATE = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const MONTH = new Intl.DateTimeFormat(undefined, { month: "short", year: "numeric" });

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** In the viewer's time zone. */
export function formatTime(time: string): string {
  return ABSOLUTE.format(new Date(time));
}

export function formatClock(time: string): string {
  return CLOCK.format(new Date(time));
}

/** A tick label for an axis that covers `span` milliseconds. */
export function formatDate(time: string | number, span = 0): string {
  return (span > 300 * DAY ? MONTH : DATE).format(new Date(time));
}

/** Relative within the last week, and a date otherwise. */
export function formatAge(time: string, now: number): string {
  const age = now - Date.parse(time);
  if (age < -MINUTE || age >= 7 * DAY) return formatTime(time);
  if (age < MINUTE) return "just now";
  if (age < HOUR) return RELATIVE.format(-Math.floor(age / MINUTE), "minute");
  if (age < DAY) return RELATIVE.format(-Math.floor(age / HOUR), "hour");
  return RELATIVE.format(-Math.floor(age / DAY), "day");
}
