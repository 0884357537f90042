"""Parser for a room's timetable, as a table or iCalendar, expanded to the next year's lessons."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from itertools import islice, pairwise
from typing import NamedTuple

from classpulse.inputs import times
from classpulse.inputs.calendars import CalendarQuery, expand_calendar
from classpulse.inputs.headers import build_synonyms
from classpulse.inputs.locations import includes_room
from classpulse.inputs.tables import Content, Row, decode_text, read_table
from classpulse.inputs.workbooks import XLS_SIGNATURE, ZIP_SIGNATURE
from classpulse.schemas.api.lessons import MAX_LESSON_SECONDS, Lesson
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import clean_name
from classpulse.schemas.teaching import Teaching

HORIZON = timedelta(days=366)
MAX_LESSONS = 5000
_MAX_TITLE_LENGTH = 200
_NAME = "The timetable"
_MISSING_ZONE_MESSAGE = "the times have no time zone: give one, such as Europe/Berlin."
_TOO_MANY_LESSONS_MESSAGE = f"The timetable has over {MAX_LESSONS} lessons in the coming year."
_MIN_DURATION_SECONDS = 300
_SYNONYMS = build_synonyms(
    day="days weekday weekdays day_of_week",
    date="",
    start_date="first_day",
    until="end_date last_day",
    start="start_time begin begin_time from starts",
    end="end_time stop to ends finish",
    time="times",
    duration="length",
    title="subject lesson name course",
    timezone="tz",
    room="classroom location",
    template="",
)
_DATE_COLUMNS = ("date", "day", "start_date")
_DATE_AND_TIME = re.compile(r"(.{6,}?)[ T](\d{1,2}:\d\d.*)")
_CONTROL_SEQUENCE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f]")


class _Slot(NamedTuple):
    start: datetime
    end: datetime
    title: str
    template: str
    location: str


class ParsedTimetable(NamedTuple):
    lessons: list[Lesson]
    zone_name: str | None
    """The IANA name of the first lesson's time zone, if it has one."""


def parse_timetable(
    content: Content, room: str, zone: tzinfo | None, now: datetime, teaching: Teaching
) -> ParsedTimetable:
    """Return the lessons that end after `now`. `zone` applies to times without a time zone."""
    if isinstance(content, bytes) and not content.startswith((ZIP_SIGNATURE, XLS_SIGNATURE)):
        content = decode_text(content, _NAME)
    if isinstance(content, str) and "BEGIN:VCALENDAR" in content[:1000].upper():
        all_slots = _parse_calendar(content, room, zone, now)
    else:
        all_slots = _parse_table(content, room, zone, now)
    upcoming = (slot for slot in all_slots if slot.end > now)
    slots = sorted(islice(upcoming, MAX_LESSONS + 1))
    if len(slots) > MAX_LESSONS:
        raise ClasspulseError(_TOO_MANY_LESSONS_MESSAGE)
    if not slots:
        raise ClasspulseError(f"The timetable has no lesson of room {room} in the coming year.")
    slots = list({slot[:4]: slot for slot in slots}.values())  # removes duplicate rows
    for first, second in pairwise(slots):
        if second.start < first.end:
            overlap_start = f"{second.start:%Y-%m-%d %H:%M}"
            raise ClasspulseError(
                f"{first.location} and {second.location} overlap, on {overlap_start}."
            )
    lessons = [_build_lesson(slot, room, teaching) for slot in slots]
    return ParsedTimetable(lessons, getattr(slots[0].start.tzinfo, "key", None))


def _build_lesson(slot: _Slot, room: str, teaching: Teaching) -> Lesson:
    start, end = slot.start.timestamp(), slot.end.timestamp()
    with Row(slot.location, {}).annotate_errors():
        if not 0 < end - start <= MAX_LESSON_SECONDS:
            raise ClasspulseError("a lesson must end after it starts, and within 12 hours.")
        title = clean_name(_CONTROL_SEQUENCE.sub(" ", slot.title))[:_MAX_TITLE_LENGTH]
        marks = teaching.expand_template(slot.template, start)[0] if slot.template else []
    return Lesson(room=room, title=title, start=start, end=end, marks=marks, from_timetable=True)


def _is_header(columns: set[str]) -> bool:
    if {"start", "end"} <= columns:  # without a column for the day, `start` must hold the date
        return True
    has_times = "time" in columns or {"start", "duration"} <= columns
    return has_times and not columns.isdisjoint(_DATE_COLUMNS)


def _parse_table(
    content: Content, room: str, zone: tzinfo | None, now: datetime
) -> Iterator[_Slot]:
    rows = read_table(content, _NAME, ("day", "start", "end"), _SYNONYMS, _is_header)
    rows = [_extract_dates(row) for row in rows]
    dates = [row[column] for row in rows for column in (*_DATE_COLUMNS, "until")]
    day_first = times.detect_day_first(dates)
    for row in rows:
        with row.annotate_errors():
            if "room" in row.cells and not includes_room(row.get_required("room"), room):
                continue
            zone_name = row.get_optional("timezone")
            row_zone = times.parse_time_zone(zone_name) if zone_name else zone
            if row_zone is None:
                raise ClasspulseError(_MISSING_ZONE_MESSAGE, field="timezone")
            clock_times = _parse_clock_times(row)
            if clock_times[1] <= clock_times[0]:
                raise ClasspulseError("the lesson ends before it starts.")
            days = _expand_days(row, now.astimezone(row_zone).date(), day_first)
        for day in days:
            start, end = (datetime.combine(day, value, row_zone) for value in clock_times)
            yield _Slot(start, end, row["title"], row.get_optional("template"), row.location)


def _extract_dates(row: Row) -> Row:
    """Split a `start` such as `2027-03-22 09:00`, and an `end` on the same date."""
    if start := _DATE_AND_TIME.fullmatch(row["start"]):
        row.cells.update(date=start[1], start=start[2])
        if (end := _DATE_AND_TIME.fullmatch(row["end"])) and end[1] == start[1]:
            row.cells["end"] = end[2]
    return row


def _parse_clock_times(row: Row) -> tuple[time, time]:
    start_column = "start" if "start" in row.cells else "time"
    if row.cells.keys().isdisjoint(("start", "end", "duration")):
        return times.parse_time_range(row.get_required("time"))
    start = times.parse_time_of_day(row.get_required(start_column))
    if row["end"] or not row["duration"]:
        return start, times.parse_time_of_day(row.get_required("end"))
    unit = "h:mm" if ":" in row["duration"] else row.columns["duration"].unit or "min"
    seconds = times.parse_offset(row["duration"], unit)
    if not _MIN_DURATION_SECONDS <= seconds <= MAX_LESSON_SECONDS:
        raise ClasspulseError(f"{row['duration']!r} is not a lesson's duration: write 45 min.")
    return start, (datetime.combine(date.min, start) + timedelta(seconds=seconds)).time()


def _expand_days(row: Row, today: date, day_first: bool | None) -> list[date]:
    """Return the row's date, or each of its weekdays from `start_date` to `until`."""
    first_day, last_day = today, today + HORIZON
    text = next(filter(None, map(row.get_optional, _DATE_COLUMNS)), "") or row.get_required("day")
    if not (weekdays := times.parse_weekdays(text)):
        return [day for day in [times.parse_date(text, day_first)] if day <= last_day]
    if row.get_optional("start_date") not in ("", text):
        first_day = max(first_day, times.parse_date(row["start_date"], day_first))
    if row.get_optional("until"):
        last_day = min(last_day, times.parse_date(row["until"], day_first))
    days = (first_day + timedelta(offset) for offset in range((last_day - first_day).days + 1))
    return [day for day in days if day.weekday() in weekdays]


def _parse_calendar(text: str, room: str, zone: tzinfo | None, now: datetime) -> Iterator[_Slot]:
    # The expansion starts up to two days before `now`; `max_count` leaves a margin for those.
    time_range = now.timestamp(), (now + HORIZON).timestamp()
    query = CalendarQuery(text, room, *time_range, MAX_LESSON_SECONDS, 2 * MAX_LESSONS)
    occurrences = expand_calendar(query)
    if len(occurrences) == query.max_count:
        raise ClasspulseError(_TOO_MANY_LESSONS_MESSAGE)
    for occurrence in occurrences:
        if not (occurrence.start.tzinfo or zone):
            raise ClasspulseError(f"In the calendar, {_MISSING_ZONE_MESSAGE}", field="timezone")
        start, end = (
            t.replace(tzinfo=t.tzinfo or zone) for t in (occurrence.start, occurrence.end)
        )
        yield _Slot(start, end, occurrence.title, "", f"The event {occurrence.title[:60]!r}")
