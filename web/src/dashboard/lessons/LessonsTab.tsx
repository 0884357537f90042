import { useInfiniteQuery } from "@tanstack/preact-query";
import { useEffect, useMemo, useState } from "preact/hooks";
import { fetchLessons } from "../../api/queries.ts";
import type { LessonSummary } from "../../api/types.ts";
import { buildPanels, listBehaviors } from "../../charts/intervals.ts";
import type { ChartData } from "../../charts/model.ts";
import { TimeChart } from "../../charts/TimeChart.tsx";
import { Button } from "../../components/Button.tsx";
import { type Option, SelectField } from "../../components/Form.tsx";
import { Card, Placeholder, Table } from "../../components/layout.tsx";
import { compareNames, formatCount, formatDayAndClock, formatDuration } from "../../format.ts";
import { useSession } from "../context.ts";
import { describeParticipation, FigureCells, listFigureColumns } from "../lesson/figures.tsx";
import { getLessonHref } from "../routes.ts";
import { ExportForm } from "./ExportForm.tsx";
import { PlanLessonForm } from "./PlanLessonForm.tsx";
import { UpcomingLessons } from "./UpcomingLessons.tsx";

const DAY_SECONDS = 86400;
/** The first page is small, so that it appears at once. */
const FIRST_PAGE_SIZE = 15;
const PAGE_SIZE = 200;
const ROW_INCREMENT = 50;
const PERIODS: Option[] = [
  ["28", "Last 4 weeks"],
  ["126", "Last 18 weeks"],
  ["366", "Last year"],
  ["", "All"],
];

/** Return the lessons of the last `days` (empty for all), newest first. Pages load one after another. */
function useLessons(room: string, days: string) {
  const { data, error, hasNextPage, isFetching, fetchNextPage } = useInfiniteQuery({
    queryKey: ["lessons", room, days],
    initialPageParam: undefined as string | undefined,
    queryFn: ({ pageParam: cursor, signal }) => {
      const start = days ? Date.now() / 1000 - Number(days) * DAY_SECONDS : undefined;
      return fetchLessons(
        room,
        { start, cursor, limit: cursor ? PAGE_SIZE : FIRST_PAGE_SIZE },
        signal,
      );
    },
    getNextPageParam: (page) => page.next ?? undefined,
    refetchInterval: 60_000,
  });
  const pageCount = data?.pages.length;
  useEffect(() => {
    if (pageCount && hasNextPage && !isFetching && !error) void fetchNextPage();
  }, [pageCount, hasNextPage, isFetching, error, fetchNextPage]);
  const lessons = useMemo(() => data?.pages.flatMap(({ items }) => items), [data]);
  return { lessons, error, isComplete: !hasNextPage };
}

function buildTrendChart(newestFirst: LessonSummary[]): ChartData {
  const lessons = newestFirst.toReversed();
  const totals = lessons.map(({ whole }) => whole);
  const [first, last] = [lessons[0]?.start ?? 0, lessons.at(-1)?.start ?? 0];
  const margin = Math.max((last - first) / 50, 600);
  const participation = {
    title: "Participation",
    colorToken: "--text",
    values: totals.map(describeParticipation),
    minAxisMax: 0.2,
    formatTick: String,
  };
  return {
    kind: "points",
    axis: last - first < DAY_SECONDS ? "clock" : "date",
    range: [first - margin, last + margin],
    samples: lessons.map(({ start, end, title, whole }) => ({
      start,
      end,
      caption: [
        formatDayAndClock(start),
        title,
        `${Math.round(100 * (whole?.coverage ?? 0))}% seen`,
      ]
        .filter(Boolean)
        .join(" · "),
    })),
    panels: buildPanels(totals).toSpliced(-1, 0, participation),
    bands: [],
  };
}

function LessonTable({ lessons }: { lessons: LessonSummary[] }) {
  const [rowCount, setRowCount] = useState(FIRST_PAGE_SIZE);
  const behaviors = listBehaviors(lessons.map(({ whole }) => whole));
  const now = Date.now() / 1000;
  return (
    <>
      <Table
        label="Lessons"
        columns={["Lesson", "Length", ...listFigureColumns(behaviors), "Report"]}
      >
        {lessons.slice(0, rowCount).map(({ id, title, start, end, whole }) => (
          <tr key={id}>
            <th scope="row">
              <a href={getLessonHref(id)}>
                <span class="nowrap">{formatDayAndClock(start)}</span> {title}
              </a>
            </th>
            <td>
              {end > now ? (
                <span class="badge success nowrap">On now</span>
              ) : (
                formatDuration(end - start)
              )}
            </td>
            <FigureCells interval={whole} behaviors={behaviors} />
            <td>
              <a
                href={getLessonHref(id, "report")}
                aria-label={`Report of ${formatDayAndClock(start)}`}
              >
                Report
              </a>
            </td>
          </tr>
        ))}
      </Table>
      {rowCount < lessons.length && (
        <Button onPress={() => setRowCount(rowCount + ROW_INCREMENT)}>Show more lessons</Button>
      )}
    </>
  );
}

export function LessonsTab({ room }: { room: string }) {
  const { canTeach } = useSession();
  const [days, setDays] = useState("126");
  const [title, setTitle] = useState("");
  const { lessons, error, isComplete } = useLessons(room, days);
  const selected = useMemo(
    () => (lessons ?? []).filter((lesson) => !title || lesson.title === title),
    [lessons, title],
  );
  const trend = useMemo(() => buildTrendChart(selected), [selected]);
  const titles = [...new Set([title, ...(lessons ?? []).map((lesson) => lesson.title)])]
    .filter(Boolean)
    .sort(compareNames);
  return (
    <>
      <Card
        title="Earlier lessons"
        actions={
          lessons && (
            <span class="note" role="status">
              {formatCount(selected.length, "lesson")}
              {isComplete ? "" : " so far…"}
            </span>
          )
        }
      >
        <div class="fields filters">
          <SelectField
            label="Period"
            name="period"
            options={PERIODS}
            value={days}
            onValue={setDays}
          />
          <SelectField
            label="Class or title"
            name="title"
            options={[["", "All"], ...titles.map((text): Option => [text, text])]}
            value={title}
            onValue={setTitle}
          />
        </div>
        {!lessons && <Placeholder error={error} />}
        {lessons && !selected.length && (
          <p class="note">No lesson in this period. Each one is listed here, with its report.</p>
        )}
        {selected.length > 1 && (
          <>
            <h3>Trend: share of student time per lesson</h3>
            <TimeChart data={trend} label="Trend over lessons" />
          </>
        )}
        {selected.length > 0 && <LessonTable lessons={selected} />}
      </Card>
      <div class="columns equal">
        <Card title="Planned lessons">
          <UpcomingLessons room={room} />
          {canTeach && <PlanLessonForm room={room} />}
        </Card>
        <Card title="Export">
          <ExportForm room={room} />
        </Card>
      </div>
    </>
  );
}
