"""Parser for a coding in a table with a header: a user's own, or an export of BORIS or ELAN."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath

from classpulse.inputs.coding.events import (
    CODER_COLUMNS,
    Event,
    check_time_order,
    create_tier_event,
    get_file_stem,
    parse_count,
)
from classpulse.inputs.headers import build_synonyms
from classpulse.inputs.offsets import OffsetParser
from classpulse.inputs.tables import Row, find_tables
from classpulse.schemas.behaviors import LABELS
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import clean_name, normalize_class_name, normalize_name

_SYNONYMS = build_synonyms(
    behavior="behaviour annotation code label event",
    start="begin start_time begin_time onset from",
    end="stop end_time stop_time offset to",
    time="timestamp",
    duration="",
    time_offset="",
    count="n students number_of_students",
    status="behavior_type",
    subject="tier student participant",
    coder=" ".join(f"{name} {name}_id {name}_name" for name in CODER_COLUMNS),
    lesson="lesson_id lesson_name",
    observation_id="",
    file="file_name",
    file_path="",
    media="video media_file media_file_name media_file_path",
)
_NON_TIER_COLUMN = re.compile(r"(?:start|begin_time|end_time|duration)_.*|comments?|notes?")


def parse_event_tables(data: bytes, name: str, time_unit: str) -> list[Event] | None:
    """Return the events of every sheet that has a header, or None if there is no header."""
    tables = find_tables(data, name, _is_header, _SYNONYMS)
    events: list[Event] = []
    for sheet, rows in tables:
        offsets = OffsetParser(rows, ("start", "end", "time", "duration"), time_unit)
        source = f"{name}/{sheet}" if len(tables) > 1 else name
        if rows and rows[0].cells.keys().isdisjoint(("start", "end", "duration")):
            events += _pair_starts_and_stops(rows, offsets, source)
        else:
            events += (event for row in rows for event in _parse_span_row(row, offsets, source))
    return events if tables else None


def _is_header(columns: set[str]) -> bool:
    has_behavior = not columns.isdisjoint(("behavior", *LABELS))
    has_start = not columns.isdisjoint(("start", "time"))
    return {"start", "end"} <= columns or (has_start and has_behavior)


def _parse_span_row(row: Row, offsets: OffsetParser, source: str) -> list[Event]:
    with row.annotate_errors():
        start = offsets.parse_required(row, "start" if "start" in row.cells else "time")
        end = offsets.parse_end(row, start)
        if end is None and "end" in row.cells and normalize_name(row["status"]) != "point":
            raise ClasspulseError("the end is empty. For a point event, repeat the start.")
        return _create_events(row, start, start if end is None else end, source)


def _pair_starts_and_stops(rows: list[Row], offsets: OffsetParser, source: str) -> Iterator[Event]:
    """Pair the START and STOP rows of BORIS's tabular export. Other rows are point events."""
    open_events: dict[Event, tuple[Event, Row]] = {}
    for row in rows:
        with row.annotate_errors():
            t, status = offsets.parse_required(row, "time"), normalize_name(row["status"])
            for event in _create_events(row, t, t, source):
                modifiers = (value for name, value in row.cells.items() if "modifier" in name)
                key = event._replace(start=0, end=0, student_count=None, media="|".join(modifiers))
                if (status == "stop") != (key in open_events):
                    raise ClasspulseError(
                        f"the starts and stops of {event.behavior} do not pair up."
                    )
                if status == "start":
                    open_events[key] = event, row
                    continue
                first = open_events.pop(key)[0] if status == "stop" else event
                check_time_order(first.start, event.end)
                yield first._replace(end=event.end)
    for _, row in open_events.values():
        raise ClasspulseError(f"{row.location}: this event never stops.")


def _create_events(row: Row, start: float, end: float, source: str) -> list[Event]:
    """Return the row's event. Without a behavior column, each unknown column is a tier."""
    check_time_order(start, end)
    time_offset = _parse_time_offset(row)
    start, end = start - time_offset, end - time_offset
    if "behavior" not in row.cells:
        events = [
            create_tier_event(column.label, row[name], start, end)
            for name, column in row.columns.items()
            if row.get_optional(name)
            and name not in _SYNONYMS.values()
            and not _NON_TIER_COLUMN.fullmatch(name)
        ]
    elif row["subject"] and row.columns["subject"].label.lower() == "tier":
        events = [create_tier_event(row["subject"], row["behavior"], start, end)]
    else:
        count = parse_count(row["count"]) if row.get_optional("count") else None
        behavior = normalize_class_name(row.get_required("behavior"))
        events = [Event(behavior, start, end, count, row["subject"])]
    file = row["file_path"] or row["file"]
    is_elan_document = PureWindowsPath(file).suffix.lower() == ".eaf"
    document = row["observation_id"] or (file if is_elan_document else "")
    return [
        event._replace(
            coder=clean_name(row["coder"]) or event.coder,
            lesson=clean_name(row["lesson"]),
            document=row["observation_id"] or get_file_stem(document),
            media=get_file_stem(row.get_optional("media") or ("" if is_elan_document else file)),
            source=f"{source}/{document}" if document else source,
        )
        for event in events
    ]


def _parse_time_offset(row: Row) -> float:
    """Return the seconds that BORIS has added to the media's time."""
    text = row.get_optional("time_offset") or "0"
    if not re.fullmatch(r"-?\d{1,10}(?:[.,]\d+)?", text):
        raise ClasspulseError(f"the time offset {text!r} is not a number of seconds.")
    return float(text.replace(",", "."))
