"""Applies lessons and their stages to intervals at read time, so that both can be edited later.

A second belongs to the lesson and the stage at its midpoint. An interval from release 0.2.0 or
earlier has no timeline and cannot be split: it belongs to those that overlap most of it.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile

from classpulse.analytics.counting.hand_map import add_unlocated_hands
from classpulse.analytics.intervals import iter_parts, merge_intervals
from classpulse.analytics.timeline import slice_interval
from classpulse.schemas.api.intervals import Interval, Snapshot, compute_shares
from classpulse.schemas.api.lessons import Lesson
from classpulse.schemas.behaviors import RAISING_HAND
from classpulse.schemas.teaching import UNMARKED, Teaching

MAX_IGNORED_OVERLAP_SECONDS = 0.5
"""A stage that overlaps an unsplittable interval for longer masks its behaviours in all of it."""
GAP_INTERVAL_SECONDS = 30

type _Segment = tuple[float, float, str]
type _StagedPart = tuple[Interval, set[str | None]]
"""A part with its `stage` set, and the stages whose unmeasured behaviours are masked in it."""


def apply_stages(
    intervals: Iterable[Interval],
    lessons: Sequence[Lesson],
    teaching: Teaching,
    start: float = -math.inf,
    end: float = math.inf,
) -> Iterator[Interval]:
    """Yield stored `intervals` in their public form, clipped to the range from `start` to `end`.

    Sets `stage`, `parts` and `participation`, masks unmeasured behaviours and removes `timeline`.
    `intervals` must be sorted by time, and may be modified.
    """
    segments = deque(sorted(item for lesson in lessons for item in lesson.get_stage_segments()))
    previously_masked: set[str] = set()
    for interval in intervals:
        while segments and segments[0][1] <= interval.start:
            segments.popleft()
        overlapping = _list_segments_before(segments, interval.end)
        parts = []
        for (part, stages), is_in_range in _split_interval(interval, overlapping, start, end):
            masked = {name for stage in stages for name in teaching.get_unmeasured_behaviors(stage)}
            if masked or previously_masked:
                _mask_behaviors(part, masked, unmasked=previously_masked - masked)
            previously_masked = masked if part.reported_seconds > 0 else masked | previously_masked
            if (participation := _compute_participation(part, teaching)) is not None:
                part.participation = participation
            if is_in_range:
                parts.append(part)
        if len(parts) > 1:
            merged = merge_intervals(parts)
            merged.parts = parts
            yield merged
        else:
            yield from parts


def fill_gaps(intervals: Iterable[Interval], start: float, end: float) -> Iterator[Interval]:
    """Add uncovered intervals where a non-empty `intervals` has none between `start` and `end`."""
    time, room = math.floor(start), None
    for interval in intervals:
        yield from _create_uncovered_intervals(interval.room, time, min(interval.start, end))
        yield interval
        time, room = max(time, math.ceil(interval.end)), interval.room
    if room is not None:
        yield from _create_uncovered_intervals(room, time, math.ceil(end))


def apply_stage_to_snapshot(
    snapshot: Snapshot | None, lesson: Lesson | None, teaching: Teaching
) -> Snapshot | None:
    """Mask, in place, the counts that the lesson's current stage does not measure."""
    if snapshot and snapshot.counts and lesson:
        masked = teaching.get_unmeasured_behaviors(lesson.get_stage_at(snapshot.t))
        snapshot.counts |= dict.fromkeys(snapshot.counts.keys() & masked)
    return snapshot


def merge_by_stage(intervals: Sequence[Interval]) -> dict[str, Interval]:
    """Return one merged interval per stage, in order of first appearance."""
    parts_by_stage: dict[str, list[Interval]] = {}
    for part in iter_parts(intervals):
        parts_by_stage.setdefault(part.stage or UNMARKED, []).append(part)
    return {
        stage: merge_intervals(parts, include_gaps=False) for stage, parts in parts_by_stage.items()
    }


def find_measured_spans(intervals: list[Interval], behavior: str) -> list[tuple[float, float]]:
    """Return the contiguous (start, end) ranges in which `behavior` has a count."""
    spans: list[tuple[float, float]] = []
    for part in iter_parts(intervals):
        if (part.instances or {}).get(behavior) is not None:
            start = spans.pop()[0] if spans and spans[-1][1] == part.start else part.start
            spans.append((start, part.end))
    return spans


def _list_segments_before(segments: Iterable[_Segment], end: float) -> list[_Segment]:
    return list(takewhile(lambda segment: segment[0] < end, segments))


def _create_uncovered_intervals(room: str, start: float, end: float) -> Iterator[Interval]:
    while start < end:
        next_start = min(end, (start // GAP_INTERVAL_SECONDS + 1) * GAP_INTERVAL_SECONDS)
        yield Interval(room=room, start=start, end=next_start, coverage=0)
        start = next_start


def _split_interval(
    interval: Interval, segments: list[_Segment], start: float, end: float
) -> Iterator[tuple[_StagedPart, bool]]:
    """Split `interval` at the edges of `segments` and of the range; say if each part is in it."""
    edges = [start, end, *(edge for segment in segments for edge in segment[:2])]
    is_splittable = interval.timeline is not None or not interval.coverage
    if not is_splittable or not any(interval.start < edge < interval.end for edge in edges):
        yield _assign_majority_stage(interval, segments), _has_half_overlap(interval, start, end)
        return

    def classify_second(second: int) -> tuple[str | None, bool]:
        second_start = interval.start + second
        midpoint = (second_start + min(second_start + 1, interval.end)) / 2
        stages = (stage for begin, finish, stage in segments if begin <= midpoint < finish)
        return next(stages, None), start <= midpoint < end

    second_count = math.ceil(round(interval.end - interval.start, 6))
    for (stage, is_in_range), run in groupby(range(second_count), classify_second):
        seconds = list(run)
        part = slice_interval(interval, range(seconds[0], seconds[-1] + 1))
        part.stage = stage
        yield (part, {stage}), is_in_range


def _assign_majority_stage(interval: Interval, segments: list[_Segment]) -> _StagedPart:
    overlaps: dict[str, float] = {}
    for start, end, stage in segments:
        overlap = min(end, interval.end) - max(start, interval.start)
        overlaps[stage] = overlaps.get(stage, 0) + overlap
    if 2 * sum(overlaps.values()) >= interval.end - interval.start:
        interval.stage = max(overlaps, key=overlaps.__getitem__)
    if interval.timeline is not None:
        interval.timeline = None
    stages = {stage for stage, seconds in overlaps.items() if seconds > MAX_IGNORED_OVERLAP_SECONDS}
    return interval, {interval.stage, *stages}


def _has_half_overlap(part: Interval, start: float, end: float) -> bool:
    """Return whether the range holds the midpoint of `part`, or `part` that of a shorter range."""
    if start <= (part.start + part.end) / 2 < end:
        return True
    return end - start < part.end - part.start and part.start <= (start + end) / 2 < part.end


def _mask_behaviors(interval: Interval, masked: set[str], unmasked: set[str]) -> None:
    """`unmasked` behaviours were masked in the previous interval: all their instances are new."""
    if interval.instances is None or interval.started is None:
        return
    for name in unmasked & interval.instances.keys():
        if name == RAISING_HAND:
            continued = (interval.instances[name] or 0) - (interval.started[name] or 0)
            add_unlocated_hands(interval, continued)
        interval.started[name] = interval.instances[name]
    names = [name for name in interval.instances if name in masked]
    if not names:
        return
    for metric in (interval.instances, interval.started, interval.seconds, interval.peak):
        if metric:
            metric.update(dict.fromkeys(names))
    if interval.unreadable_seconds:
        interval.unreadable_seconds |= dict.fromkeys(names, 0.0)
    interval.unmeasured_seconds = dict.fromkeys(names, interval.reported_seconds)
    if RAISING_HAND in masked:
        interval.hand_map = interval.gestures = None
    compute_shares(interval)


def _compute_participation(interval: Interval, teaching: Teaching) -> float | None:
    """Return participation points per student and minute."""
    if (interval.time_share or {}).get(RAISING_HAND) is None:
        return None
    started: float = (interval.started or {}).get(RAISING_HAND) or 0
    seconds = (interval.seconds or {}).get(RAISING_HAND) or 0
    if gestures := interval.gestures:  # raised hands are counted from the main classifier only
        started += sum(value for name, value in gestures.started.items() if name != RAISING_HAND)
        seconds += sum(value for name, value in gestures.seconds.items() if name != RAISING_HAND)
    points = teaching.participation
    total_points = points.per_gesture * started + points.per_second * seconds
    stage = teaching.stages.get(interval.stage or "")
    weight = stage.participation_weight if stage else 1
    return round(60 * weight * total_points / interval.get_readable_seconds(RAISING_HAND), 4)
