"""Parser for a recording's stages: a table of `stage`, `start` and, optionally, `end`."""

import re
from pathlib import Path

from classpulse.inputs.headers import build_synonyms
from classpulse.inputs.offsets import OffsetParser
from classpulse.inputs.tables import Row, read_bytes, read_table
from classpulse.inputs.times import parse_time_of_day
from classpulse.schemas.api.lessons import MAX_LESSON_SECONDS, Mark
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import clean_name, normalize_class_name, normalize_name
from classpulse.schemas.teaching import Teaching

CLOCK_TIME_HINT = (
    "Write times from the start of the video, as H:MM:SS, or keep the times of day and add a row "
    "with the stage `video start` and the time of day of the first frame."
)
_SYNONYMS = build_synonyms(
    stage="stage_name phase activity",
    start="time from begin start_time begin_time onset",
    end="stop to end_time stop_time until",
    duration="length",
)
_VIDEO_START_NAMES = ("video_start", "recording_start")
_SCHOOL_TIME = re.compile(r"(0?[6-9]|1\d|2[0-1]):[0-5]\d(:[0-5]\d)?")
_MAX_HOUR_DIFFERENCE = 1


def read_stages(path: Path, teaching: Teaching) -> list[Mark]:
    """Return marks in seconds from the start of the video."""
    rows = read_table(read_bytes(path), str(path), ("stage", "start"), _SYNONYMS)
    rows = _convert_times_of_day(rows)
    offsets = OffsetParser(rows, ("start", "end", "duration"))
    segments = []
    for row in rows:
        with row.annotate_errors():
            start = offsets.parse_required(row, "start")
            end = offsets.parse_end(row, start)
            if end is not None and end <= start:
                raise ClasspulseError("the stage ends before it starts.")
            if start > MAX_LESSON_SECONDS:
                raise ClasspulseError(
                    f"{row['start']!r} is over 12 hours. For milliseconds, name the column "
                    f"`start (ms)`. {CLOCK_TIME_HINT}"
                )
            stage = teaching.resolve_stage(clean_name(row.get_required("stage")))
            segments.append((start, end, stage, row))
    marks: list[Mark] = []
    for start, end, stage, row in sorted(segments, key=lambda segment: segment[0]):
        if marks and marks[-1].start == start and marks[-1].stage is None:
            marks.pop()
        if marks and marks[-1].start >= start:
            raise ClasspulseError(
                f"{row.location}: the stage starts before the last one has ended."
            )
        marks.append(Mark(stage=stage, start=start))
        if end is not None:
            marks.append(Mark(stage=None, start=end))
    return marks


def _convert_times_of_day(rows: list[Row]) -> list[Row]:
    """Convert the times to offsets from the `video start` row. Without one, reject times of day."""
    anchors = [row for row in rows if normalize_class_name(row["stage"]) in _VIDEO_START_NAMES]
    if not anchors:
        if _has_times_of_day(rows):
            raise ClasspulseError(
                f"{rows[0].location}: {rows[0]['start']!r} looks like a time of day. "
                + CLOCK_TIME_HINT
            )
        return rows
    if len(anchors) > 1:
        raise ClasspulseError(f"{anchors[1].location}: the video already has a start.")
    video_start = _parse_second_of_day(anchors[0], "start")
    offsets = OffsetParser(rows, ("duration",))
    segments = []
    for row in rows:
        if row is not anchors[0]:
            start = _parse_second_of_day(row, "start") - video_start
            end: float | None
            if row.get_optional("end"):
                end = _parse_second_of_day(row, "end") - video_start
            else:
                with row.annotate_errors():
                    end = offsets.parse_end(row, start)
            segments.append((start, end, row))
    # Of the stages that start before the video, only the last can extend into it.
    first_start = max((start for start, _, _ in segments if start <= 0), default=0)
    converted_rows = [
        Row(
            row.location,
            {
                "stage": row["stage"],
                "start": str(max(0, start)),
                "end": "" if end is None else str(max(0, end)),
            },
        )
        for start, end, row in segments
        if start >= first_start and (end is None or end > 0 or start >= 0)
    ]
    if not converted_rows:
        raise ClasspulseError(f"{anchors[0].location}: no stage lies after the video's start.")
    return converted_rows


def _parse_second_of_day(row: Row, column: str) -> int:
    with row.annotate_errors():
        value = parse_time_of_day(row.get_required(column))
    return 3600 * value.hour + 60 * value.minute + value.second


def _has_times_of_day(rows: list[Row]) -> bool:
    """Return whether the starts are more plausible as times of a school day than as offsets.

    As MM:SS, `9:00, 9:10, 9:35` would be stages of a few seconds that begin after 9 minutes.
    """
    starts = [normalize_name(row["start"]) for row in rows]
    if any(re.search(r"[ap]\.?m$", start) for start in starts):
        return True
    matches = [match for start in starts if (match := _SCHOOL_TIME.fullmatch(start))]
    if len(matches) < len(starts) or rows[0].columns["start"].unit == "mm:ss":
        return False
    if all(match[2] for match in matches):
        return True
    hours = [int(match[1]) for match in matches]
    return len(hours) > 1 and max(hours) - min(hours) <= _MAX_HOUR_DIFFERENCE
