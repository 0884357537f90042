import { formatLabel } from "../../format.ts";

const UNREADABLE_PREFIX = "unreadable:";

/** The flags that someone in the school can act on. The report lists all of them. */
const FLAG_WARNINGS: Record<string, string> = {
  looped_file: "These counts come from a video file played in a loop, not a live camera.",
  students_too_small:
    "Many students are too small in the image to be read. Move the camera closer, or add one.",
  camera_moving: "The camera is moving. Counts need a fixed one.",
  area_missing: "Part of the room is not being seen.",
  too_many_people: "There are more people than can be followed.",
  unreadable_view: "Behaviour cannot be read from this camera's angle, so only heads are counted.",
  image_dark: "Not seen: the image is too dark.",
  image_covered: "Not seen: the camera is covered.",
  image_washed_out: "Not seen: the image is washed out.",
  image_frozen: "Not seen: the image is frozen.",
};

export function listFlagWarnings(flags: string[]): string[] {
  const unreadable = flags
    .filter((flag) => flag.startsWith(UNREADABLE_PREFIX))
    .map((flag) => formatLabel(flag.slice(UNREADABLE_PREFIX.length)).toLowerCase());
  const warnings = flags.flatMap((flag) => FLAG_WARNINGS[flag] ?? []);
  if (unreadable.length && !flags.includes("unreadable_view")) {
    warnings.push(
      `Cannot be read on many students: ${unreadable.join(", ")}. The figures describe the others.`,
    );
  }
  return warnings;
}
