"""Expands an iCalendar file into one room's occurrences, in a child process.

The recurrence rules of events and time zones can require unbounded work before they yield
anything, and icalendar caches time zones globally by TZID. A process per file bounds the first
and isolates the second.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import icalendar
import psutil
import recurring_ical_events

from classpulse.inputs.locations import includes_room, list_physical_locations
from classpulse.schemas.errors import ClasspulseError

BASE_CPU_SECONDS = 3.0
CPU_SECONDS_PER_CHARACTER = 1e-5
BASE_MEMORY_BYTES = 64e6
MEMORY_BYTES_PER_CHARACTER = 150
_TIMEOUT_SECONDS = 120
_LIMIT_EXIT_CODE = 75


class Occurrence(NamedTuple):
    start: datetime
    """Naive if the calendar gives no time zone."""
    end: datetime
    title: str


class CalendarQuery(NamedTuple):
    text: str
    room: str
    start: float
    """Unix time, as is `end`."""
    end: float
    max_duration: float
    """In seconds. Longer, all-day, zero-length and cancelled events are omitted."""
    max_count: int


def expand_calendar(query: CalendarQuery) -> list[Occurrence]:
    """Return up to `max_count` occurrences in `room` between `start` and `end`."""
    cpu_seconds = BASE_CPU_SECONDS + CPU_SECONDS_PER_CHARACTER * len(query.text)
    memory_bytes = BASE_MEMORY_BYTES + MEMORY_BYTES_PER_CHARACTER * len(query.text)
    try:
        process = subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(cpu_seconds), str(memory_bytes)],
            input=json.dumps(query).encode(),
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
    except subprocess.TimeoutExpired:
        raise ClasspulseError(f"The calendar was not read within {_TIMEOUT_SECONDS} s.") from None
    if process.returncode == _LIMIT_EXIT_CODE:
        raise ClasspulseError(
            f"The calendar's repeat rules need over {cpu_seconds:.1f} s or "
            f"{memory_bytes / 1e6:.0f} MB to expand. Remove events that repeat many times a day, "
            "or whose rule matches no date."
        )
    if process.returncode:
        raise RuntimeError(f"The calendar process failed: {process.stderr[-2000:]!r}")
    result = json.loads(process.stdout)
    if "error" in result:
        raise ClasspulseError(result["error"])
    return [
        Occurrence(_decode_time(*start), _decode_time(*end), title)
        for start, end, title in result["occurrences"]
    ]


def _encode_time(value: datetime) -> tuple[str, str | None]:
    return value.isoformat(), getattr(value.tzinfo, "key", None)


def _decode_time(text: str, zone_name: str | None) -> datetime:
    value = datetime.fromisoformat(text)
    return value.astimezone(ZoneInfo(zone_name)) if zone_name else value


def _iter_occurrences(query: CalendarQuery) -> Iterator[Occurrence]:
    calendar = icalendar.Calendar.from_ical(query.text.strip().encode())
    events = calendar.walk("VEVENT")
    is_in_room = _create_location_filter({_get_location(event) for event in events}, query.room)
    # A series is expanded only if it, or one of its exceptions, is in the room.
    series_ids = {event.get("UID") for event in events if is_in_room(_get_location(event))}
    calendar.subcomponents = [
        component
        for component in calendar.subcomponents
        if component.name != "VEVENT" or component.get("UID") in series_ids
    ]
    # Whole days with a margin, because a time without a zone may be in any.
    first_day = date.fromtimestamp(query.start) - timedelta(days=1)
    last_day = date.fromtimestamp(query.end) + timedelta(days=1)
    for event in recurring_ical_events.of(calendar).between(first_day, last_day):
        if (
            isinstance(event.start, datetime)
            and 0 < event.duration.total_seconds() <= query.max_duration
            and str(event.get("STATUS")).upper() != "CANCELLED"
            and is_in_room(_get_location(event))
        ):
            yield Occurrence(event.start, event.end, str(event.get("SUMMARY", "")))


def _get_location(event: Any) -> str:
    return str(event.get("LOCATION", "")).strip()


def _create_location_filter(locations: set[str], room: str) -> Callable[[str], bool]:
    """Select the locations that include `room`, or else the calendar's only physical location.

    An event without a location is always selected.
    """
    selected = {location for location in locations if includes_room(location, room)}
    if not selected:
        physical = {location: list_physical_locations(location) for location in locations}
        if (count := len(set(filter(None, physical.values())))) > 1:
            raise ClasspulseError(f"The events are in {count} locations, and none is {room}.")
        selected = set(filter(physical.get, locations)) or locations
    return (selected | {""}).__contains__


def _enforce_limits(cpu_seconds: float, memory_bytes: float) -> None:
    """End the process once it has used that much more CPU time or memory."""
    process = psutil.Process()
    deadline, max_rss = time.process_time() + cpu_seconds, process.memory_info().rss + memory_bytes
    while time.process_time() < deadline and process.memory_info().rss < max_rss:
        time.sleep(0.05)
    os._exit(_LIMIT_EXIT_CODE)


def _run_child_process() -> None:
    """Read a query from standard input, and write the result to standard output, as JSON."""
    limits = list(map(float, sys.argv[1:]))
    threading.Thread(target=_enforce_limits, args=limits, daemon=True).start()
    query = CalendarQuery(*json.load(sys.stdin))
    result: dict[str, Any]
    try:
        occurrences = islice(_iter_occurrences(query), query.max_count)
        rows = [
            (_encode_time(start), _encode_time(end), title) for start, end, title in occurrences
        ]
        result = {"occurrences": rows}
    except ClasspulseError as error:
        result = {"error": str(error)}
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        result = {"error": f"The calendar cannot be read: {str(error)[:200]}"}
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    _run_child_process()
