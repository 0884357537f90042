"""Combines the closed spans of a room's areas into one timeline, and withholds small groups."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from classpulse.analytics import timeline as columns
from classpulse.analytics.counting.instances import Instance
from classpulse.analytics.counting.span_counts import ClosedSpans
from classpulse.analytics.timeline import Timeline
from classpulse.schemas.api.intervals import AREA_MISSING, has_image_fault

_STUDENT_PREFIXES = (columns.SECONDS, columns.UNREADABLE_SECONDS, columns.PEAK, columns.DETAIL)
_TEACHER_PREFIX = columns.DETAIL + "teacher/"


@dataclass
class LastReport:
    """The room's latest second that had students and was not withheld."""

    end: float = -math.inf
    instance_counts: dict[str, int] = field(default_factory=dict)


def get_covered_durations(area: ClosedSpans) -> np.ndarray:
    """Return each span's length, or 0 if its image was unusable."""
    is_covered = np.array([not has_image_fault(flags) for flags in area.flags], bool)
    return (area.spans[:, 1] - area.spans[:, 0]) * is_covered


def build_timeline(
    areas: Sequence[ClosedSpans],
    area_count: int,
    start: float,
    end: float,
    behaviors: Sequence[str],
    min_students: int,
) -> Timeline:
    """Sum `areas`, which are some of the room's `area_count`. Instances are added separately."""
    second_count = math.ceil(end - start)
    timeline: Timeline = defaultdict(lambda: np.zeros(second_count))
    min_head_counts, covered_area_count = np.zeros(second_count), 0
    for area in areas:
        seconds = (area.spans[:, 0] - start).astype(int)
        for second, flags, details in zip(seconds, area.flags, area.details, strict=True):
            for flag in flags:
                timeline[columns.FLAG + flag][second] = 1
            for path, value in details.items():
                timeline[columns.DETAIL + path][second] += value
        if get_covered_durations(area).any():
            min_head_counts += _add_area(timeline, area, seconds, behaviors)
            covered_area_count += 1
    if covered_area_count:
        timeline[columns.COVERED] /= area_count
        _withhold_seconds(timeline, min_head_counts < min_students)
        if covered_area_count < area_count:
            timeline[columns.FLAG + AREA_MISSING][:] = 1
    return {name: column.round(6) for name, column in timeline.items()}


def add_instances(
    timeline: Timeline,
    instances: Sequence[Instance],
    start: float,
    last_report: LastReport,
    has_camera_changed: bool,
) -> LastReport:
    """Count each instance in the reported seconds that it overlaps, and as started in the first."""
    reported = columns.find_reported_seconds(timeline)
    if not len(reported):
        return last_report
    active: Timeline = defaultdict(lambda: np.zeros_like(timeline[columns.COVERED]))
    started: Timeline = defaultdict(lambda: np.zeros_like(timeline[columns.COVERED]))
    for instance in instances:
        overlaps = (start + reported < instance.end) & (start + reported + 1 > instance.start)
        active[instance.behavior][reported[overlaps]] += 1
        started[instance.behavior][reported[overlaps][:1]] += instance.start >= last_report.end
    if has_camera_changed:
        _start_unmatched_instances(active, started, reported[0], last_report.instance_counts)
    timeline |= {columns.ACTIVE + name: column for name, column in active.items()}
    timeline |= {columns.STARTED + name: column for name, column in started.items()}
    counts = {name: int(column[reported[-1]]) for name, column in active.items()}
    return LastReport(float(start + reported[-1] + 1), counts)


def _start_unmatched_instances(
    active: Timeline, started: Timeline, second: int, previous_counts: Mapping[str, int]
) -> None:
    """Start the running instances of a new camera that exceed those of the previous one."""
    for name, column in active.items():
        excess = column[second] - previous_counts.get(name, 0)
        started[name][second] = max(started[name][second], excess)


def _add_area(
    timeline: Timeline, area: ClosedSpans, seconds: np.ndarray, behaviors: Sequence[str]
) -> np.ndarray:
    """Add the spans, which lie in `seconds`. Returns the area's minimum head count per second."""
    durations, second_count = get_covered_durations(area), len(timeline[columns.COVERED])

    def add_seconds(name: str, counts: np.ndarray | int) -> np.ndarray:
        column = np.bincount(seconds, durations * counts, second_count)
        timeline[name] += column
        return column

    head_counts = area.category_counts[:, :-1].sum(axis=1)
    covered = add_seconds(columns.COVERED, 1)
    student_seconds = add_seconds(columns.STUDENT_SECONDS, head_counts)
    add_seconds(columns.TEACHER_SECONDS, area.category_counts[:, -1])
    add_seconds(columns.TOO_SMALL_SECONDS, area.unreadable_counts[:, -1])
    for index, name in enumerate(behaviors):
        add_seconds(columns.SECONDS + name, area.category_counts[:, index])
        add_seconds(columns.UNREADABLE_SECONDS + name, area.unreadable_counts[:, index])
        peaks = np.zeros(second_count)
        np.maximum.at(peaks, seconds, area.category_counts[:, index])
        timeline[columns.PEAK + name] += peaks
    # A second in which only other areas are covered gets this area's mean, not 0.
    means = np.full(second_count, student_seconds.sum() / covered.sum())
    timeline[columns.HEAD_COUNT] += np.divide(student_seconds, covered, means, where=covered > 0)
    minimums = np.where(covered > 0, np.inf, 0)
    np.minimum.at(minimums, seconds[durations > 0], head_counts[durations > 0])
    return minimums


def _withhold_seconds(timeline: Timeline, is_withheld: np.ndarray) -> None:
    timeline[columns.WITHHELD_SECONDS] = timeline[columns.STUDENT_SECONDS] * is_withheld
    for name, column in timeline.items():
        if name.startswith(_STUDENT_PREFIXES) and not name.startswith(_TEACHER_PREFIX):
            column[is_withheld] = 0
