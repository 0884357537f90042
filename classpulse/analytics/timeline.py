"""A room's counts for each second of an interval. An interval, or any part of one, is their sum.

Like the interval, the columns are totals for the class, and a withheld second has no behaviour
values. Each column is stored run-length encoded: `30*4 29` is 30, 30, 30, 30, 29.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from classpulse.analytics.counting.details import nest_details
from classpulse.analytics.counting.hand_map import add_unlocated_hands
from classpulse.schemas.api.intervals import (
    STUDENTS_TOO_SMALL,
    UNREADABLE,
    WITHHELD,
    Interval,
    compute_shares,
)
from classpulse.schemas.behaviors import RAISING_HAND

type Timeline = dict[str, np.ndarray]
"""By column name, one value per second. An absent column is 0 throughout."""

# The column names are part of the stored format.
COVERED, HEAD_COUNT = "covered", "students"
STUDENT_SECONDS, TEACHER_SECONDS = "student_seconds", "teacher_seconds"
WITHHELD_SECONDS, TOO_SMALL_SECONDS = "withheld_seconds", "too_small"
# Prefixes of a behaviour, a flag, and the path of an optional field.
SECONDS, UNREADABLE_SECONDS, PEAK = "seconds/", "unreadable/", "peak/"
ACTIVE, STARTED = "instances/", "started/"
FLAG, DETAIL = "flag/", "detail/"

MAX_UNFLAGGED_SHARE = 0.2  # of student time that is too small or unreadable
_SPARSE_DETAILS = ("hand_map/", "teacher/map/")  # omitted where 0


def encode_timeline(timeline: Timeline) -> dict[str, str]:
    """A detail column of zeros is kept: it records that its companion model ran."""
    return {
        name: " ".join(
            _encode_run(value, len(list(run))) for value, run in groupby(column.tolist())
        )
        for name, column in sorted(timeline.items())
        if column.any() or name.startswith(DETAIL)
    }


def decode_timeline(encoded: Mapping[str, str]) -> Timeline:
    timeline = {}
    for name, text in encoded.items():
        values, _, lengths = zip(*(run.partition("*") for run in text.split()), strict=True)
        timeline[name] = np.repeat([*map(float, values)], [int(item or 1) for item in lengths])
    return timeline


def sum_timeline(
    room: str, start: float, end: float, behaviors: Sequence[str], timeline: Timeline
) -> Interval:
    """Return the interval from `start` to `end`, whose seconds `timeline` holds."""
    totals = {name: float(column.sum()) for name, column in timeline.items()}

    def get_seconds(name: str) -> float:
        return round(totals.get(name, 0.0), 3)

    flags = {name for name, total in _select_prefix(totals, FLAG).items() if total}
    if not (covered_seconds := totals.get(COVERED)):
        return Interval(room=room, start=start, end=end, coverage=0, flags=sorted(flags))
    student_seconds, withheld_seconds = get_seconds(STUDENT_SECONDS), get_seconds(WITHHELD_SECONDS)
    is_withheld = 0 < student_seconds == withheld_seconds
    details = {
        path: total
        for path, total in _select_prefix(totals, DETAIL).items()
        if (total or not path.startswith(_SPARSE_DETAILS))
        and (path.startswith("teacher/") or not is_withheld)
    }
    head_count_seconds = (timeline[COVERED] * timeline.get(HEAD_COUNT, 0)).sum()
    interval = Interval(
        **nest_details(details),
        room=room,
        start=start,
        end=end,
        coverage=min(1, round(covered_seconds / (end - start), 6)),
        students=round(float(head_count_seconds) / covered_seconds, 3),
        student_seconds=student_seconds,
        teacher_seconds=get_seconds(TEACHER_SECONDS),
        withheld_seconds=withheld_seconds,
    )
    if withheld_seconds:
        flags.add(WITHHELD)
    if get_seconds(TOO_SMALL_SECONDS) > MAX_UNFLAGGED_SHARE * student_seconds:
        flags.add(STUDENTS_TOO_SMALL)
    if not is_withheld:
        _count_instances(interval, behaviors, timeline)
        interval.seconds = {name: get_seconds(SECONDS + name) for name in behaviors}
        interval.unreadable_seconds = {n: get_seconds(UNREADABLE_SECONDS + n) for n in behaviors}
        for name, seconds in interval.unreadable_seconds.items():
            if seconds > MAX_UNFLAGGED_SHARE * interval.reported_seconds:
                flags.add(UNREADABLE + name)
    interval.flags = sorted(flags)
    return compute_shares(interval)


def find_reported_seconds(timeline: Timeline) -> np.ndarray:
    """Return the indices of the seconds that have students and are not withheld."""
    return np.flatnonzero(timeline.get(STUDENT_SECONDS, 0) > timeline.get(WITHHELD_SECONDS, 0))


def slice_interval(interval: Interval, seconds: range) -> Interval:
    """Return the part of a stored `interval` in the given `seconds` after its start."""
    timeline = {
        name: column[seconds.start : seconds.stop]
        for name, column in decode_timeline(interval.timeline or {}).items()
    }
    start, end = interval.start + seconds.start, min(interval.start + seconds.stop, interval.end)
    behaviors = list(interval.instances or ())
    return sum_timeline(interval.room, round(start, 6), round(end, 6), behaviors, timeline)


def _count_instances(interval: Interval, behaviors: Sequence[str], timeline: Timeline) -> None:
    """Set `instances`, `started` and `peak`, and complete `hand_map`."""
    first_second = find_reported_seconds(timeline)[:1]
    zeros = np.zeros_like(timeline[COVERED])
    interval.instances, interval.started, interval.peak = {}, {}, {}
    for name in behaviors:
        started, active = timeline.get(STARTED + name, zeros), timeline.get(ACTIVE + name, zeros)
        interval.started[name] = int(started.sum())
        interval.instances[name] = int(started.sum() + (active - started)[first_second].sum())
        interval.peak[name] = int(timeline.get(PEAK + name, zeros).max())
    located_count = sum((interval.hand_map or {}).values())
    add_unlocated_hands(interval, (interval.started.get(RAISING_HAND) or 0) - located_count)


def _select_prefix(totals: dict[str, float], prefix: str) -> dict[str, float]:
    return {n.removeprefix(prefix): total for n, total in totals.items() if n.startswith(prefix)}


def _encode_run(value: float, length: int) -> str:
    text = repr(value).removesuffix(".0")
    return text if length == 1 else f"{text}*{length}"
