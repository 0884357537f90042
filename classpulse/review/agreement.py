"""Measures the agreement between two sets of timed events, in bins of the time that both cover."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from classpulse.review.agreement_statistics import (
    Bounds,
    compute_concordance,
    estimate_kappa,
    estimate_share,
)

type Spans = Sequence[tuple[float, float]]
type CountedSpans = Sequence[tuple[float, float, int]]
"""The start, end and number of students of each event. A point event has equal times."""

EPSILON_SECONDS = 1e-6


class LessonSpans(NamedTuple):
    """One behaviour in one lesson."""

    lesson: str
    compared: Spans
    """Sorted and disjoint. No other time is compared."""
    run: CountedSpans
    coded: CountedSpans
    run_counted_shares: Sequence[float] | float = 1.0
    """Per event of `run`: the share of its duration that counts towards `run_seconds`."""


class Difference(BaseModel):
    """Consecutive bins in which only one side has the behaviour."""

    lesson: str
    start: float
    end: float
    only_in: str


class CountDifference(BaseModel):
    """Consecutive bins in which both sides have the behaviour, with different counts."""

    lesson: str
    start: float
    end: float
    run_count: int
    coded_count: int


class Statistics(BaseModel):
    """A bin's count is the most students at once. Null is undefined. Intervals are 95%."""

    bins: int
    kappa: float | None = Field(description="Cohen's kappa on presence in the room.")
    kappa_interval: Bounds | None
    bias: float | None = Field(description="The run's share of positive bins minus the coding's.")
    run_count: int = Field(description="Summed over the bins, as are the next two.")
    coded_count: int
    matched_count: int = Field(description="The smaller of a bin's two counts.")
    precision: float | None
    precision_interval: Bounds | None
    recall: float | None
    recall_interval: Bounds | None
    concordance: float | None = Field(description="Lin's concordance correlation of the counts.")
    run_seconds: float
    coded_seconds: float


class Agreement(Statistics):
    """The statistics of all lessons together."""

    lessons: dict[str, Statistics]
    differences: list[Difference]
    count_differences: list[CountDifference]


@dataclass(frozen=True)
class _Bins:
    lesson: str
    starts: np.ndarray
    ends: np.ndarray
    run_counts: np.ndarray
    coded_counts: np.ndarray
    run_seconds: float
    coded_seconds: float

    def find_span_starts(self) -> np.ndarray:
        """Return a mask of the bins that do not continue the previous bin."""
        return self.starts != np.append(np.nan, self.ends)[:-1]


def compute_agreement(lessons: Sequence[LessonSpans], bin_seconds: float) -> Agreement:
    binned = [_bin_lesson(lesson, bin_seconds) for lesson in lessons]
    binned.sort(key=lambda bins: bins.lesson)
    return Agreement(
        **dict(_compute_statistics(binned)),
        lessons={bins.lesson: _compute_statistics([bins]) for bins in binned},
        differences=[item for bins in binned for item in _list_differences(bins)],
        count_differences=[item for bins in binned for item in _list_count_differences(bins)],
    )


def _bin_lesson(lesson: LessonSpans, bin_seconds: float) -> _Bins:
    edges = [
        np.append(np.arange(start, end - EPSILON_SECONDS, bin_seconds), end)
        for start, end in lesson.compared
    ]
    starts = np.concatenate([[], *(span_edges[:-1] for span_edges in edges)]).round(6)
    ends = np.concatenate([[], *(span_edges[1:] for span_edges in edges)]).round(6)
    run, coded = (
        np.array(spans, float).reshape(-1, 3).round(6) for spans in (lesson.run, lesson.coded)
    )
    weighted_run = run.copy()
    weighted_run[:, 2] *= lesson.run_counted_shares
    return _Bins(
        lesson.lesson,
        starts,
        ends,
        run_counts=_count_students(run, starts, ends),
        coded_counts=_count_students(coded, starts, ends),
        run_seconds=_sum_student_seconds(weighted_run, starts, ends),
        coded_seconds=_sum_student_seconds(coded, starts, ends),
    )


def _sum_until(times: np.ndarray, weights: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Return, for each of `limits`, the sum of the `weights` whose time is at most that limit."""
    order = np.argsort(times)
    return np.append(0, weights[order].cumsum())[np.searchsorted(times[order], limits, "right")]


def _count_students(events: np.ndarray, bin_starts: np.ndarray, bin_ends: np.ndarray) -> np.ndarray:
    """Return per bin the most students at once, plus its point events. `events`: (N, 3)."""
    starts, ends, weights = events.T

    def count_active(times: np.ndarray) -> np.ndarray:
        return _sum_until(starts, weights, times) - _sum_until(ends, weights, times)

    counts = count_active(bin_starts)
    indices = np.searchsorted(bin_starts, starts, "right") - 1
    is_in_bin = starts < np.append(bin_ends, -np.inf)[indices]
    np.maximum.at(counts, indices[is_in_bin], count_active(starts[is_in_bin]))
    is_point = is_in_bin & (starts == ends)
    np.add.at(counts, indices[is_point], weights[is_point])
    return counts.astype(int)


def _sum_student_seconds(events: np.ndarray, bin_starts: np.ndarray, bin_ends: np.ndarray) -> float:
    if not len(bin_starts):
        return 0
    # The compared time elapsed is a piecewise linear function of the video's time.
    durations = bin_ends - bin_starts
    times = np.column_stack([bin_starts, bin_ends]).ravel()
    elapsed = np.column_stack([durations.cumsum() - durations, durations.cumsum()]).ravel()
    starts, ends, weights = events.T
    return float(weights @ (np.interp(ends, times, elapsed) - np.interp(starts, times, elapsed)))


def _compute_statistics(lessons: Sequence[_Bins]) -> Statistics:
    run = np.concatenate([bins.run_counts for bins in lessons])
    coded = np.concatenate([bins.coded_counts for bins in lessons])
    matched = np.minimum(run, coded)
    # A cluster is an episode, in which either side has the behaviour, and the gap that follows.
    is_positive = (run > 0) | (coded > 0)
    is_episode_start = is_positive & ~np.append(False, is_positive)[:-1]
    is_span_start = np.concatenate([bins.find_span_starts() for bins in lessons])
    clusters = np.cumsum(is_episode_start | is_span_start) - 1
    kappa, kappa_interval = estimate_kappa(run > 0, coded > 0, clusters)
    precision, precision_interval = estimate_share(matched, run, clusters)
    recall, recall_interval = estimate_share(matched, coded, clusters)
    return Statistics(
        bins=len(run),
        kappa=kappa,
        kappa_interval=kappa_interval,
        bias=round(float(np.mean(run > 0) - np.mean(coded > 0)), 4) if len(run) else None,
        run_count=int(run.sum()),
        coded_count=int(coded.sum()),
        matched_count=int(matched.sum()),
        precision=precision,
        precision_interval=precision_interval,
        recall=recall,
        recall_interval=recall_interval,
        concordance=compute_concordance(run, coded),
        run_seconds=round(sum(bins.run_seconds for bins in lessons), 1),
        coded_seconds=round(sum(bins.coded_seconds for bins in lessons), 1),
    )


def _find_segments(bins: _Bins, values: np.ndarray) -> list[slice]:
    """Return the slices of contiguous bins that have the same non-zero value."""
    is_boundary = bins.find_span_starts() | (np.diff(values, prepend=0) != 0)
    boundaries = [*np.flatnonzero(is_boundary).tolist(), len(values)]
    return [slice(*pair) for pair in pairwise(boundaries) if values[pair[0]]]


def _list_differences(bins: _Bins) -> list[Difference]:
    signs = np.sign(bins.run_counts) - np.sign(bins.coded_counts)
    return [
        Difference(
            lesson=bins.lesson,
            start=bins.starts[segment][0],
            end=bins.ends[segment][-1],
            only_in="run" if signs[segment.start] > 0 else "coding",
        )
        for segment in _find_segments(bins, signs)
    ]


def _list_count_differences(bins: _Bins) -> list[CountDifference]:
    """Report each segment with the counts of its bin that differs most."""
    run, coded = bins.run_counts, bins.coded_counts
    differences = []
    for segment in _find_segments(bins, np.sign(run - coded) * (np.minimum(run, coded) > 0)):
        index = segment.start + np.abs(run[segment] - coded[segment]).argmax()
        differences.append(
            CountDifference(
                lesson=bins.lesson,
                start=bins.starts[segment][0],
                end=bins.ends[segment][-1],
                run_count=int(run[index]),
                coded_count=int(coded[index]),
            )
        )
    return differences
