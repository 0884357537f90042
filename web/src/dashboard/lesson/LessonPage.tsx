import { useQuery } from "@tanstack/preact-query";
import { useMemo } from "preact/hooks";
import { api, readReply, saveFile, streamingApi } from "../../api/client.ts";
import { getServerTime } from "../../api/events.ts";
import { createLessonQuery, fetchIntervals } from "../../api/queries.ts";
import type { Interval, LessonDetail } from "../../api/types.ts";
import { buildTimelineChart, listBehaviors } from "../../charts/intervals.ts";
import { TimeChart } from "../../charts/TimeChart.tsx";
import { Button } from "../../components/Button.tsx";
import { Card, PageHeader, Placeholder, Table } from "../../components/layout.tsx";
import {
  formatClock,
  formatDateTimeInput,
  formatDayAndClock,
  formatDuration,
  LOCAL_TIME_ZONE,
} from "../../format.ts";
import { announceChange } from "../actions.ts";
import { getStageLabel, listStageBands, useSession } from "../context.ts";
import { listFlagWarnings } from "../room/flags.ts";
import { getLessonHref, getRoomHref, navigateTo } from "../routes.ts";
import { DetailsForm } from "./DetailsForm.tsx";
import { CompanionShares, FigureCells, listFigureColumns, SuggestionNotice } from "./figures.tsx";
import { StagesForm } from "./StagesForm.tsx";

/** The interval that contains a lesson's start begins at most this long before it. */
const MAX_INTERVAL_SECONDS = 3600;

interface FigureProps {
  lesson: LessonDetail;
  whole: Interval;
}

function LessonTimeline({ lesson, whole }: FigureProps) {
  const { teaching } = useSession();
  const { data: intervals, error } = useQuery({
    queryKey: ["lesson-intervals", lesson.id, lesson.revision, whole.end],
    queryFn: ({ signal }) =>
      fetchIntervals(lesson.room, lesson.start - MAX_INTERVAL_SECONDS, lesson.end, signal),
    placeholderData: (previous) => previous,
  });
  const chart = useMemo(() => {
    const end = lesson.end < getServerTime() ? lesson.end : whole.end;
    return buildTimelineChart({
      intervals: (intervals ?? []).filter((interval) => interval.end > lesson.start),
      bands: listStageBands(lesson, teaching),
      range: [lesson.start, Math.max(end, lesson.start + 1)],
      axis: "clock",
    });
  }, [intervals, lesson, whole, teaching]);
  return intervals ? (
    <TimeChart data={chart} label="The lesson over time" />
  ) : (
    <Placeholder error={error} />
  );
}

function StageTable({ lesson, whole }: FigureProps) {
  const { teaching } = useSession();
  const behaviors = listBehaviors([whole]);
  const elapsed = { ...lesson, end: Math.min(lesson.end, getServerTime()) };
  const bands = listStageBands(elapsed, teaching);
  const rows = Object.entries(lesson.stages).map(([stage, interval]) => {
    const label = getStageLabel(teaching, stage);
    return { label, interval, ranges: bands.filter((band) => band.label === label) };
  });
  const wholeRow = {
    label: "Whole lesson",
    interval: whole,
    ranges: [elapsed],
  };
  return (
    <Table
      label="Figures by stage"
      columns={["Stage", "From the start", ...listFigureColumns(behaviors)]}
    >
      {[...(bands.length ? rows : []), wholeRow].map(({ label, interval, ranges }) => (
        <tr key={label}>
          <th scope="row">{label}</th>
          <td class="time-ranges">
            {ranges
              .map(
                ({ start, end }) =>
                  `${formatDuration(start - lesson.start)}–${formatDuration(end - lesson.start)}`,
              )
              .join(", ")}
          </td>
          <FigureCells interval={interval} behaviors={behaviors} />
        </tr>
      ))}
    </Table>
  );
}

function downloadSpreadsheet({ id, room, start }: LessonDetail): Promise<void> {
  const params = { path: { id }, query: { timezone: LOCAL_TIME_ZONE } };
  const fileName = `${room} ${formatDateTimeInput(start).slice(0, 16).replace(":", "")}.csv`;
  return saveFile(
    streamingApi.GET("/v1/lessons/{id}/export", { params, parseAs: "blob" }),
    fileName,
  );
}

async function removeLesson({ id, room, revision }: LessonDetail): Promise<void> {
  const params = { path: { id }, header: { "if-match": `"${revision}"` } };
  const reply = await readReply(api.DELETE("/v1/lessons/{id}", { params }));
  navigateTo(getRoomHref(room, "lessons"));
  await announceChange(reply, "Removed the lesson. Its counts stay.");
}

export function LessonPage({ id }: { id: string }) {
  const { canTeach } = useSession();
  const { data: lesson, error } = useQuery(createLessonQuery(id));
  if (!lesson || error) return <Placeholder error={error} />;
  const { whole } = lesson;
  const hasStarted = lesson.start < getServerTime();
  const actions = (
    <>
      {hasStarted && (
        <a class="button primary" href={getLessonHref(id, "report")}>
          Open the report
        </a>
      )}
      {hasStarted && (
        <Button onPress={() => downloadSpreadsheet(lesson)}>Download spreadsheet</Button>
      )}
      {canTeach && (
        <Button class="danger" onPress={() => removeLesson(lesson)}>
          Remove the lesson
        </Button>
      )}
    </>
  );
  return (
    <>
      <PageHeader title={lesson.title || "Lesson"} actions={actions}>
        <a href={getRoomHref(lesson.room, "lessons")}>{lesson.room}</a> ·{" "}
        {formatDayAndClock(lesson.start)} to {formatClock(lesson.end)}
      </PageHeader>
      {whole?.flags.includes("simulated") && (
        <p class="notice warning">Simulated: no real people.</p>
      )}
      {lesson.suggestions.map((suggestion) => (
        <SuggestionNotice key={suggestion.end} suggestion={suggestion} />
      ))}
      {whole ? (
        <Card title="Share of student time">
          <LessonTimeline lesson={lesson} whole={whole} />
          <StageTable lesson={lesson} whole={whole} />
          <CompanionShares interval={whole} />
          {listFlagWarnings(whole.flags).map((warning) => (
            <p key={warning} class="note">
              During part of the lesson: {warning}
            </p>
          ))}
        </Card>
      ) : (
        <p class="notice">
          {hasStarted ? "Nothing has been counted in this lesson." : "This lesson is planned."}
        </p>
      )}
      {canTeach && (
        <div class="columns">
          <Card title="Stages">
            <StagesForm lesson={lesson} />
          </Card>
          <Card title="Title and times">
            <DetailsForm lesson={lesson} />
          </Card>
        </div>
      )}
    </>
  );
}
