import { useQuery } from "@tanstack/preact-query";
import { useMemo } from "preact/hooks";
import { fetchIntervals, fetchLessons } from "../../api/queries.ts";
import type { RoomEvent } from "../../api/types.ts";
import { buildTimelineChart } from "../../charts/intervals.ts";
import { TimeChart } from "../../charts/TimeChart.tsx";
import { Card, Placeholder } from "../../components/layout.tsx";
import { listStageBands, useSession } from "../context.ts";
import { CompanionShares, SuggestionNotice } from "../lesson/figures.tsx";
import { getRoomHref } from "../routes.ts";
import { Counts } from "./Counts.tsx";
import { listFlagWarnings } from "./flags.ts";
import { LessonControls } from "./LessonControls.tsx";

const MIN_VIEW_SECONDS = 300;
const VIEW_SECONDS = 3600;
const SUGGESTION_DISPLAY_SECONDS = 900;
/** An interval is stored up to this long after its end. */
const COUNTING_DELAY_SECONDS = 30;

/** Whether the next interval is merely not due yet, as opposed to missing. */
function isLatestCurrent({ latest, t }: RoomEvent): boolean {
  return latest !== null && t - latest.end < latest.end - latest.start + COUNTING_DELAY_SECONDS;
}

function LiveTimeline({ room }: { room: RoomEvent }) {
  const { teaching } = useSession();
  const earliest = Math.min(room.t - VIEW_SECONDS, room.lesson?.start ?? room.t);
  const { data, error } = useQuery({
    queryKey: ["timeline", room.room, room.latest?.end, room.lesson?.revision],
    queryFn: ({ signal }) =>
      Promise.all([
        fetchIntervals(room.room, earliest, room.t, signal),
        fetchLessons(room.room, { start: earliest, limit: 20 }, signal),
      ]),
    placeholderData: (previous) => previous,
    gcTime: 0,
  });
  const end = room.latest && isLatestCurrent(room) ? room.latest.end : Math.floor(room.t / 10) * 10;
  const chart = useMemo(() => {
    if (!data) return null;
    const [intervals, lessons] = data;
    const start = Math.min(end - MIN_VIEW_SECONDS, intervals[0]?.start ?? end);
    const bands = lessons.items.flatMap((lesson) => listStageBands(lesson, teaching));
    return buildTimelineChart({ intervals, bands, range: [start, end], axis: "clock" });
  }, [data, end, teaching]);
  if (!chart) return <Placeholder error={error} />;
  if (!chart.samples.length) return <p class="note">Nothing has been counted in the last hour.</p>;
  return <TimeChart data={chart} label="The room over time" />;
}

export function LiveTab({ room, isLive }: { room: RoomEvent; isLive: boolean }) {
  const latest = isLive && isLatestCurrent(room) ? room.latest : null;
  const suggestions = room.suggestions.filter(
    ({ end }) => room.t - end < SUGGESTION_DISPLAY_SECONDS,
  );
  const reportEnd = Math.ceil(room.t);
  const reportHref = `${getRoomHref(room.room, "report")}?start=${reportEnd - VIEW_SECONDS}&end=${reportEnd}`;
  // The controls come first, so that nothing that appears or grows can move them.
  return (
    <div class="columns controls-first">
      <LessonControls room={room} isLive={isLive} />
      <div class="stack">
        <Card
          title="Now"
          actions={
            <span class={isLive ? "badge success" : "badge danger"}>
              {isLive ? "Live" : "Not live"}
            </span>
          }
        >
          <Counts room={room} isLive={isLive} />
          {room.now &&
            listFlagWarnings(latest?.flags ?? []).map((warning) => (
              <p key={warning} class="notice warning">
                {warning}
              </p>
            ))}
          <div class="stack suggestions" aria-live="polite">
            {suggestions.map((suggestion) => (
              <SuggestionNotice key={suggestion.end} suggestion={suggestion} />
            ))}
          </div>
        </Card>
        <Card
          title="Share of student time"
          actions={<a href={reportHref}>Report of the last hour</a>}
        >
          <LiveTimeline room={room} />
          {latest && <CompanionShares interval={latest} />}
        </Card>
      </div>
    </div>
  );
}
