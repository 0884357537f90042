"""Merges intervals into longer ones."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import dropwhile, groupby, pairwise

from classpulse.analytics.counting.details import (
    Details,
    flatten_details,
    nest_details,
    sum_details,
)
from classpulse.schemas.api.intervals import Interval, compute_shares
from classpulse.schemas.behaviors import RAISING_HAND
from classpulse.schemas.errors import ClasspulseError

_DETAIL_FIELDS = {"hand_map", "activities", "gestures", "teacher"}


def merge_intervals(intervals: Sequence[Interval], *, include_gaps: bool = True) -> Interval:
    """Merge successive intervals of one room. An instance that spans several counts once.

    With `include_gaps`, the time between the intervals lowers the coverage.
    """
    if not intervals:
        raise ClasspulseError("There are no intervals to merge.")
    for earlier, later in pairwise(intervals):
        if later.room != earlier.room or later.start < earlier.end:
            raise ClasspulseError("Intervals to merge must be of one room and sorted by time.")
    start, end = intervals[0].start, intervals[-1].end
    length = end - start if include_gaps else sum(item.end - item.start for item in intervals)
    covered_seconds = [item.coverage * (item.end - item.start) for item in intervals]
    weighted_students = sum(
        (item.students or 0) * seconds
        for item, seconds in zip(intervals, covered_seconds, strict=True)
    )
    stage_seconds: dict[str | None, float] = defaultdict(float)
    for part in iter_parts(intervals):
        stage_seconds[part.stage] += part.end - part.start
    merged = Interval(
        **nest_details(sum_details(map(_extract_details, intervals))),
        room=intervals[0].room,
        start=start,
        end=end,
        coverage=min(1, round(sum(covered_seconds) / length, 6)),
        students=(
            round(weighted_students / sum(covered_seconds), 3) if any(covered_seconds) else None
        ),
        student_seconds=_sum_seconds(item.student_seconds for item in intervals),
        teacher_seconds=_sum_seconds(item.teacher_seconds for item in intervals),
        withheld_seconds=_sum_seconds(item.withheld_seconds for item in intervals),
        flags=sorted({flag for item in intervals for flag in item.flags}),
        stage=max(stage_seconds, key=stage_seconds.__getitem__),
    )
    reported = [item for item in intervals if item.instances is not None]
    # Merging an empty room with a withheld interval must not turn withheld metrics into zeros.
    if reported and (not merged.withheld_seconds or any(i.student_seconds for i in reported)):
        _merge_behavior_metrics(merged, reported)
    return compute_shares(merged)


def iter_parts(intervals: Iterable[Interval]) -> Iterator[Interval]:
    """Yield `intervals`, each split where its stage changes."""
    for interval in intervals:
        yield from interval.parts or [interval]


def coarsen_intervals(
    intervals: Iterable[Interval], seconds: float, origin: float = 0
) -> list[Interval]:
    return list(iter_coarsened_intervals(intervals, seconds, origin))


def iter_coarsened_intervals(
    intervals: Iterable[Interval], seconds: float, origin: float = 0
) -> Iterator[Interval]:
    """Merge intervals into steps of `seconds`, a multiple of their length, aligned to `origin`."""
    for group in group_by_step(intervals, seconds, origin):
        yield merge_unless_single(list(group))


def group_by_step(
    intervals: Iterable[Interval], seconds: float, origin: float
) -> Iterator[Iterator[Interval]]:
    """Yield lazily the intervals that start in each step of `seconds`, aligned to `origin`."""
    steps = groupby(intervals, lambda interval: round(interval.start - origin, 3) // seconds)
    return (group for _, group in steps)


def merge_unless_single(intervals: Sequence[Interval]) -> Interval:
    return merge_intervals(intervals) if len(intervals) > 1 else intervals[0]


def _merge_behavior_metrics(merged: Interval, parts: Sequence[Interval]) -> None:
    # An instance that began earlier first appears in the first part that has students.
    first, *later = list(dropwhile(lambda part: not part.reported_seconds, parts)) or parts
    totals = _reduce_by_key(sum, [first.instances, *(part.started for part in later)])
    # A live interval omits an instance that was out of view when it closed, and resumed later.
    merged.instances = _reduce_by_key(max, [totals, *(part.instances for part in later)])
    merged.started = _reduce_by_key(sum, [part.started for part in parts])
    merged.seconds = _reduce_by_key(_sum_seconds, [part.seconds for part in parts])
    merged.peak = _reduce_by_key(max, [part.peak for part in parts])
    merged.unreadable_seconds = _reduce_by_key(
        _sum_seconds, [part.unreadable_seconds for part in parts]
    )
    merged.unmeasured_seconds = (
        _reduce_by_key(_sum_seconds, [part.unmeasured_seconds for part in parts]) or None
    )
    weighted = [
        (part.participation, part.get_readable_seconds(RAISING_HAND))
        for part in parts
        if part.participation is not None
    ]
    if weighted:
        points = sum(participation * seconds for participation, seconds in weighted)
        merged.participation = round(points / sum(seconds for _, seconds in weighted), 4)


def _extract_details(interval: Interval) -> Details:
    if not (interval.hand_map or interval.activities or interval.gestures or interval.teacher):
        return {}
    return flatten_details(interval.model_dump(include=_DETAIL_FIELDS))


def _sum_seconds(seconds: Iterable[float]) -> float:
    return round(sum(seconds), 3)


def _reduce_by_key(reduce: Callable, mappings: Sequence[Mapping | None]) -> dict:
    """Apply `reduce` to each key's values, ignoring None. A key without values gets None."""
    values_by_key: dict[str, list] = {}
    for mapping in filter(None, mappings):
        for key, value in mapping.items():
            values = values_by_key.setdefault(key, [])
            if value is not None:
                values.append(value)
    return {key: reduce(values) if values else None for key, values in values_by_key.items()}
