/** Text forms of numbers, names and times. Timestamps are Unix time in seconds. */

export const LOCAL_TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** Order names as people do: 1a, 2b, 10a. */
export const compareNames = new Intl.Collator(undefined, { numeric: true }).compare;

function createTimeFormatter(options: Intl.DateTimeFormatOptions) {
  const formatter = new Intl.DateTimeFormat(undefined, options);
  return (timestamp: number) => formatter.format(1000 * timestamp);
}

export const formatClock = createTimeFormatter({ timeStyle: "short" });
export const formatClockWithSeconds = createTimeFormatter({ timeStyle: "medium" });
export const formatDate = createTimeFormatter({ dateStyle: "medium" });
export const formatShortDate = createTimeFormatter({ day: "numeric", month: "short" });
export const formatDay = createTimeFormatter({ weekday: "short", day: "numeric", month: "short" });

export function formatDayAndClock(timestamp: number): string {
  return `${formatDay(timestamp)}, ${formatClock(timestamp)}`;
}

const padNumber = (value: number) => String(value).padStart(2, "0");

/** Return M:SS or H:MM:SS. A negative value counts as 0. */
export function formatDuration(seconds: number): string {
  const total = Math.round(Math.max(seconds, 0));
  const hours = Math.floor(total / 3600);
  const minutes = Math.floor(total / 60) % 60;
  return `${hours ? `${hours}:${padNumber(minutes)}` : minutes}:${padNumber(total % 60)}`;
}

/** Parse minutes, M:SS or H:MM:SS into seconds. Return null for any other text. */
export function parseDuration(text: string): number | null {
  const trimmed = text.trim();
  if (/^\d+$/.test(trimmed)) return 60 * Number(trimmed);
  if (!/^\d+(:[0-5]\d){1,2}$/.test(trimmed)) return null;
  return trimmed.split(":").reduce((total, part) => 60 * total + Number(part), 0);
}

/** Return the value of a `datetime-local` input, in the browser's time zone. */
export function formatDateTimeInput(timestamp: number): string {
  const date = new Date(1000 * timestamp);
  return new Date(date.getTime() - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, 19);
}

export const parseDateTimeInput = (text: string) => new Date(text).getTime() / 1000;

/** Return the local midnight that begins the day `dayOffset` days after `date` (YYYY-MM-DD). */
export function parseDateInput(date: string, dayOffset = 0): number {
  const midnight = new Date(`${date}T00:00`);
  return midnight.setDate(midnight.getDate() + dayOffset) / 1000;
}

export function formatPercent(share: number): string {
  return share > 0 && share < 0.001 ? "under 0.1%" : `${(100 * share).toFixed(1)}%`;
}

/** Convert `raising_hand` to `Raising hand`. */
export function formatLabel(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

export function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
