import type { Room } from "../../api/types.ts";
import { getSeriesToken } from "../../charts/model.ts";
import { formatLabel } from "../../format.ts";
import { useSession } from "../context.ts";
import { listFlagWarnings } from "./flags.ts";

export const SimulatedBadge = () => <span class="badge warning">Simulated</span>;

function explainMissingCounts({
  states,
  timetable_until: timetableEnd,
  lesson,
  latest,
}: Room): string {
  if (!states.length) return "No camera.";
  if (states.includes("streaming")) return "Waiting for the first figures…";
  if (states.includes("unusable")) {
    const imageFaults = latest?.flags.filter((flag) => flag.startsWith("image_")) ?? [];
    return listFlagWarnings(imageFaults)[0] ?? "Not seen: the camera's image is unusable.";
  }
  if (states.includes("timetable_expired")) return "Not watched: the timetable has run out.";
  if (states.some((state) => state !== "paused")) return "Not seen: no camera is streaming.";
  return timetableEnd && !lesson
    ? "Not watched until the next lesson."
    : "Not seen: the cameras are paused.";
}

function Tile({
  label,
  value,
  colorToken,
}: {
  label: string;
  value: number | string;
  colorToken: string;
}) {
  return (
    <div style={{ "--series": `var(${colorToken})` }}>
      <dt>{label}</dt>
      <dd class={typeof value === "string" ? "unknown" : undefined}>{value}</dd>
    </div>
  );
}

/** The room's present counts. Without `isLive` it shows none, because they would look current. */
export function Counts({ room, isLive }: { room: Room; isLive: boolean }) {
  const { teaching } = useSession();
  const { now, lesson } = room;
  if (!isLive) return <p class="counts-missing note">Not known: waiting for the service.</p>;
  if (!now) return <p class="counts-missing note">{explainMissingCounts(room)}</p>;
  const stage = lesson?.marks.findLast(({ start }) => start <= now.t)?.stage;
  const unmeasured = teaching.stages[stage ?? ""]?.not_measured ?? [];
  return (
    <dl class="counts">
      <Tile label="Students" value={now.students} colorToken="--series-students" />
      {Object.entries(now.counts ?? {}).map(([name, count], index) => (
        <Tile
          key={name}
          label={formatLabel(name)}
          value={count ?? (unmeasured.includes(name) ? "not measured" : "not readable")}
          colorToken={getSeriesToken(index)}
        />
      ))}
      {!now.counts && (
        <Tile label="Behaviour" value="withheld: too few students" colorToken="--border-strong" />
      )}
    </dl>
  );
}
