"""Determines the time that a coder observed. Other time is not evidence of absence."""

import math
from collections.abc import Iterable, Sequence

from classpulse.inputs.coding.events import CODED, UNCODED, Event
from classpulse.review.agreement import Spans

POINT_SECONDS = 0.001
"""The coded time of a point event."""


class LessonCoding:
    """One coder's events in one lesson. `default_spans` applies if they declare no coded time."""

    def __init__(self, events: Sequence[Event], default_spans: Spans) -> None:
        self._events = [event for event in events if event.behavior not in (CODED, UNCODED)]
        self._uncoded = _merge_event_spans(event for event in events if event.behavior == UNCODED)
        declared_spans = _merge_event_spans(event for event in events if event.behavior == CODED)
        declared_spans = declared_spans or merge_spans(default_spans)
        self._has_zero_counts = any(event.student_count == 0 for event in self._events)
        is_tally = all(event.student_count is not None for event in self._events) and (
            self._has_zero_counts or all(event.start == event.end for event in self._events)
        )
        self._is_declared = bool(declared_spans)
        self.is_inferred = not (self._is_declared or is_tally)
        """Whether the coded time is taken to run from the first event to the last."""
        spans = declared_spans or _merge_event_spans(self._events)
        self._spans = [(spans[0][0], spans[-1][1])] if self.is_inferred else spans

    def get_coded_spans(self, behavior: str | None = None) -> Spans:
        """Return the time in which `behavior`, or any behaviour, was coded."""
        spans = self._spans
        if behavior and self._has_zero_counts and not self._is_declared:
            # A coder who writes zeros has a row for all the time that they observed.
            events = self.list_events(behavior)
            if not self.is_inferred or any(event.student_count == 0 for event in events):
                spans = _merge_event_spans(events)
        edges = [-math.inf, *(edge for span in self._uncoded for edge in span), math.inf]
        return intersect_spans(spans, list(zip(edges[::2], edges[1::2], strict=True)))

    def list_events(self, behavior: str) -> list[Event]:
        return [event for event in self._events if event.behavior == behavior]


def merge_spans(spans: Iterable[tuple[float, float]]) -> Spans:
    """Return the union, sorted and disjoint."""
    merged: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def intersect_spans(first: Spans, second: Spans) -> Spans:
    """Return the intersection of two sorted, disjoint lists."""
    spans, i, j = [], 0, 0
    while i < len(first) and j < len(second):
        start, end = max(first[i][0], second[j][0]), min(first[i][1], second[j][1])
        if start < end:
            spans.append((start, end))
        i, j = (i + 1, j) if first[i][1] < second[j][1] else (i, j + 1)
    return spans


def _merge_event_spans(events: Iterable[Event]) -> Spans:
    return merge_spans(
        (event.start, max(event.end, event.start + POINT_SECONDS)) for event in events
    )
