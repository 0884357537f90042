"""Parser for a BORIS project file."""

import json
import math
from collections.abc import Iterator
from typing import Any

from classpulse.inputs.coding.events import CODED, CODER_COLUMNS, Event, get_file_stem
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import normalize_class_name


def parse_boris_project(text: str, name: str) -> list[Event]:
    events: list[Event] = []
    try:
        project = json.loads(text)
        ethogram = project["behaviors_conf"].values()
        point_codes = {entry["code"] for entry in ethogram if "point" in entry["type"].lower()}
        for observation_id, observation in project["observations"].items():
            location = f"{name}, observation {observation_id}"
            fields: dict[str, Any] = {
                "coder": _get_coder(observation),
                "document": observation_id,
                "media": _get_media_stem(observation),
                "source": f"{name}/{observation_id}",
            }
            events += (
                event._replace(**fields)
                for event in _iter_events(observation, point_codes, location)
            )
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise ClasspulseError(f"{name} is damaged, or not a BORIS project with times.") from None
    return events


def _iter_events(
    observation: dict[str, Any], point_codes: set[str], location: str
) -> Iterator[Event]:
    """Pair each state's rows, which alternate between start and stop."""
    time_offset = float(observation.get("time offset", 0))  # BORIS adds it to the media's time
    start, end = map(float, observation.get("observation time interval") or (0, 0))
    if end > start:
        yield Event(CODED, start, end)
    start_times: dict[tuple[str, str, str], float] = {}
    rows = sorted(observation["events"], key=lambda row: float(row[0]))
    for timestamp, subject, code, modifier, *_ in rows:
        t, key = float(timestamp) - time_offset, (subject, code, modifier)
        if not math.isfinite(t):
            raise ClasspulseError(f"{location}: an event of {code} has no time.")
        if code in point_codes or key in start_times:
            yield Event(normalize_class_name(code), start_times.pop(key, t), t, subject=subject)
        else:
            start_times[key] = t
    for (_, code, _), t in start_times.items():
        raise ClasspulseError(f"{location}: {code} at {t + time_offset:g} s never stops.")


def _get_coder(observation: dict[str, Any]) -> str:
    variables = observation.get("independent_variables", {}).items()
    coders = (value for key, value in variables if normalize_class_name(key) in CODER_COLUMNS)
    return str(next(coders, ""))


def _get_media_stem(observation: dict[str, Any]) -> str:
    first_player_files = (observation.get("file") or {}).get("1")
    return get_file_stem(first_player_files[0]) if first_player_files else ""
