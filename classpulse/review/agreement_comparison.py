"""Compares the run with each coder, and the coders with each other."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from classpulse.analytics.counting.instances import Instance
from classpulse.analytics.stages import find_measured_spans
from classpulse.recordings.results import read_instances
from classpulse.review.agreement import (
    Agreement,
    CountedSpans,
    LessonSpans,
    Spans,
    compute_agreement,
)
from classpulse.review.agreement_results import CoderPair
from classpulse.review.agreement_spans import LessonCoding, intersect_spans
from classpulse.schemas.api.intervals import Interval

type Codings = dict[str, dict[str, LessonCoding]]
"""By lesson and coder."""
type _Side = tuple[Spans, CountedSpans]
"""The observed time and the events of one behaviour in one lesson."""


class Comparison:
    def __init__(
        self, codings: Codings, behaviors_by_coder: dict[str, set[str]], bin_seconds: float
    ) -> None:
        self._codings, self._behaviors_by_coder = codings, behaviors_by_coder
        self._bin_seconds = bin_seconds
        self._behaviors = sorted(set().union(*behaviors_by_coder.values()))
        self._runs: dict[tuple[str, str], _Side] = {}
        self._counted_shares: dict[tuple[str, str], list[float]] = {}

    def add_run(self, directory: Path, intervals: list[Interval]) -> None:
        instances = read_instances(directory)
        for behavior in self._behaviors:
            matching = [item for item in instances if item.behavior == behavior]
            spans = [(item.start, item.end, 1) for item in matching]
            self._counted_shares[directory.name, behavior] = list(map(_get_counted_share, matching))
            self._runs[directory.name, behavior] = find_measured_spans(intervals, behavior), spans

    def compare_run(self, coders: Sequence[str]) -> dict[str, Agreement]:
        """Compare each lesson with the first of `coders` who has coded it."""
        agreements = {}
        for behavior in self._behaviors:
            lessons = []
            for lesson in self._codings:
                sides = (self._get_side(lesson, coder, behavior) for coder in coders)
                if side := next(filter(None, sides), None):
                    spans = _pair_sides(lesson, self._runs[lesson, behavior], side)
                    counted_shares = self._counted_shares[lesson, behavior]
                    lessons.append(spans._replace(run_counted_shares=counted_shares))
            if lessons:
                agreements[behavior] = compute_agreement(lessons, self._bin_seconds)
        return agreements

    def compare_coders(self) -> list[CoderPair]:
        pairs = []
        for first, second in combinations(self._behaviors_by_coder, 2):
            agreements = {}
            for behavior in self._behaviors:
                lessons = [
                    _pair_sides(lesson, first_side, second_side)
                    for lesson in self._codings
                    if (first_side := self._get_side(lesson, first, behavior))
                    and (second_side := self._get_side(lesson, second, behavior))
                ]
                if lessons:
                    agreements[behavior] = compute_agreement(lessons, self._bin_seconds)
            if agreements:
                pairs.append(CoderPair(first=first, second=second, behaviors=agreements))
        return pairs

    def _get_side(self, lesson: str, coder: str, behavior: str) -> _Side | None:
        """Return the coded time and the events, or None if `coder` did not code this."""
        coding = self._codings[lesson].get(coder)
        if coding is None or behavior not in self._behaviors_by_coder[coder]:
            return None
        return coding.get_coded_spans(behavior), [
            (event.start, event.end, 1 if event.student_count is None else event.student_count)
            for event in coding.list_events(behavior)
        ]


def _get_counted_share(instance: Instance) -> float:
    """Return `seconds` over the duration. instances.csv does not locate the gaps out of view."""
    duration = instance.end - instance.start
    return 1.0 if instance.seconds is None or duration <= 0 else instance.seconds / duration


def _pair_sides(lesson: str, first: _Side, second: _Side) -> LessonSpans:
    return LessonSpans(lesson, intersect_spans(first[0], second[0]), first[1], second[1])
