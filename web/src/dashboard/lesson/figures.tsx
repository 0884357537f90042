/** Parts that the room, lesson and lesson list pages share. */
import type { Interval, Suggestion } from "../../api/types.ts";
import { describeShare, describeStudents } from "../../charts/intervals.ts";
import type { ChartValue } from "../../charts/model.ts";
import { formatClock, formatLabel, formatPercent } from "../../format.ts";

const ACTIVITY_LABELS: Record<string, string> = { listening: "sitting with head up" };

export function SuggestionNotice({ suggestion }: { suggestion: Suggestion }) {
  const { end, observation, advice, evidence } = suggestion;
  return (
    <div class="notice suggestion">
      <p>
        <b>
          {formatClock(end)}: {observation}.
        </b>{" "}
        {advice}
      </p>
      <p class="note">{evidence}</p>
    </div>
  );
}

export function describeParticipation(interval: Interval | null | undefined): ChartValue {
  const value = interval?.participation ?? null;
  return { value, text: value?.toFixed(2) ?? "–" };
}

export const listFigureColumns = (behaviors: string[]) => [
  "Seen",
  "Students",
  ...behaviors.map(formatLabel),
  "Participation",
];

/** The table cells under `listFigureColumns`. */
export function FigureCells({
  interval,
  behaviors,
}: {
  interval?: Interval | null;
  behaviors: string[];
}) {
  const coverage = interval?.coverage ?? 0;
  const values = [
    { value: coverage, text: `${Math.round(100 * coverage)}%` },
    describeStudents(interval),
    ...behaviors.map((behavior) => describeShare(interval, behavior)),
    describeParticipation(interval),
  ];
  const columns = listFigureColumns(behaviors);
  return (
    <>
      {values.map(({ value, text }, index) => (
        <td key={columns[index]} class={value === null ? "note" : undefined}>
          {text}
        </td>
      ))}
    </>
  );
}

function ShareLine({
  title,
  seconds,
  total,
}: {
  title: string;
  seconds?: Record<string, number> | null;
  total: number;
}) {
  if (!seconds || total <= 0) return null;
  const shares = Object.entries(seconds).map(
    ([name, part]) =>
      `${ACTIVITY_LABELS[name] ?? formatLabel(name).toLowerCase()} ${formatPercent(part / total)}`,
  );
  return (
    <p>
      <b>{title}:</b> {shares.join(", ")}
    </p>
  );
}

/** The figures of the companion recognisers, where they are on. */
export function CompanionShares({ interval }: { interval: Interval }) {
  const { activities, gestures, teacher } = interval;
  const total = interval.student_seconds - interval.withheld_seconds;
  const teacherSeconds = teacher && {
    ...teacher.behaviors,
    facing_the_class: teacher.facing_class,
    gesturing: teacher.gesturing,
    near_students: teacher.near_students,
  };
  return (
    <>
      <ShareLine title="The rest of student time" seconds={activities} total={total} />
      <ShareLine title="Gestures" seconds={gestures?.seconds} total={total} />
      <ShareLine title="The teacher" seconds={teacherSeconds} total={teacher?.seconds ?? 0} />
    </>
  );
}
