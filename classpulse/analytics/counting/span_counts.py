"""One camera's person counts per span, and its ended instances, until their interval closes.

Shapes use R for rows, B for behaviours and S for spans. A present person has one
category in a span: a behaviour's index, B for `other` or B + 1 for the teacher. An unreadable mask
has a column per behaviour, and a last column for students who are too small.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from classpulse.analytics.counting.details import Details, sum_details
from classpulse.analytics.counting.instances import Instance
from classpulse.perception.tracking.person_table import PersonTable

ABSENT = -1
type Role = Literal["student", "teacher"]


@dataclass(frozen=True)
class ClosedSpans:
    """One camera's final spans of one interval. The fields are those of `SpanCounts`."""

    spans: np.ndarray
    category_counts: np.ndarray
    unreadable_counts: np.ndarray
    flags: list[list[str]]
    details: list[Details]
    instances: list[Instance]
    """Every instance that may overlap the interval."""
    ended_instances: list[Instance]
    """The instances that no later interval overlaps."""


@dataclass
class SpanHistory(PersonTable):
    """One row per present person and span, in time order, while the row can still be reassigned."""

    span_starts: np.ndarray
    person_ids: np.ndarray
    track_ids: np.ndarray
    categories: np.ndarray
    unreadable_masks: np.ndarray
    """(R, B + 1)"""

    @classmethod
    def create_empty(cls, behavior_count: int) -> Self:
        return cls(
            span_starts=np.zeros(0, np.float64),
            person_ids=np.zeros(0, np.int64),
            track_ids=np.zeros(0, np.int64),
            categories=np.zeros(0, np.int8),
            unreadable_masks=np.zeros((0, behavior_count + 1), bool),
        )

    def select_rows(self, rows: slice | np.ndarray) -> Self:
        return type(self)(**{name: array[rows].copy() for name, array in vars(self).items()})


class RoleDetails(NamedTuple):
    """Details that count only if the person's final role at `time` is `role`."""

    time: float
    person_id: int
    role: Role
    details: Details


class SpanCounts:
    def __init__(self, behaviors: Sequence[str]) -> None:
        self.behaviors = list(behaviors)
        self.history = SpanHistory.create_empty(len(behaviors))
        self.spans: np.ndarray = np.zeros((0, 2))
        """(S, 2): start and end."""
        self.category_counts: np.ndarray = np.zeros((0, len(behaviors) + 2), np.int32)
        self.unreadable_counts: np.ndarray = np.zeros((0, len(behaviors) + 1), np.int32)
        self.flags: list[list[str]] = []
        self.details: list[Details] = []
        self.role_details: list[RoleDetails] = []
        """Of persons who count as students so far."""
        self.ended_instances: list[Instance] = []

    @property
    def other_category(self) -> int:
        return len(self.behaviors)

    @property
    def teacher_category(self) -> int:
        return len(self.behaviors) + 1

    def categorize_persons(
        self, is_present: np.ndarray, is_student: np.ndarray, is_active: np.ndarray
    ) -> np.ndarray:
        """Return (R,) categories. `is_active`: (R, B), the instance that a person counts for."""
        categories = np.where(is_present, self.teacher_category, ABSENT).astype(np.int8)
        categories[is_student] = self.other_category
        rows, columns = is_active.nonzero()
        categories[rows] = columns
        return categories

    def append_span(self, span: tuple[float, float], rows: SpanHistory, flags: list[str]) -> None:
        counts = np.bincount(rows.categories, minlength=self.teacher_category + 1)
        self.history.append_rows(rows)
        self.spans = np.concatenate([self.spans, [span]])
        self.category_counts = np.concatenate([self.category_counts, counts[None]], dtype=np.int32)
        self.unreadable_counts = np.concatenate(
            [self.unreadable_counts, rows.unreadable_masks.sum(axis=0)[None]], dtype=np.int32
        )
        self.flags.append(flags)
        self.details.append({})

    def add_details(self, details: Details, time: float) -> None:
        """Add `details` to the span that contains `time`."""
        index = max(int(np.searchsorted(self.spans[:, 0], time, "right")) - 1, 0)
        self.details[index] = sum_details([self.details[index], details])

    def reassign_to_behavior(
        self, person_id: int, column: int, start: float, end: float
    ) -> float | None:
        """Move the person's readable `other` time to the behaviour `column`.

        Returns the start of the first span from `start` to `end` that then has the behaviour.
        """
        history, rows = self.history, self._find_rows(person_id, start, end)
        is_readable = ~history.unreadable_masks[rows, column]
        self._move_rows(
            rows[(history.categories[rows] == self.other_category) & is_readable], column
        )
        matching = rows[history.categories[rows] == column]
        return float(history.span_starts[matching[0]]) if len(matching) else None

    def reassign_to_teacher(self, person_id: int, start: float) -> None:
        """Count the person as the teacher from `start`, and truncate their instances there."""
        history, rows = self.history, self._find_rows(person_id, start, np.inf)
        if not len(rows):
            return
        start = float(history.span_starts[rows[0]])
        self.unreadable_counts[self._find_spans(rows)] -= history.unreadable_masks[rows]
        history.unreadable_masks[rows] = False
        self._move_rows(rows, self.teacher_category)
        self.ended_instances = [
            item._replace(end=min(item.end, start)) if item.person_id == person_id else item
            for item in self.ended_instances
            if item.person_id != person_id or item.start < start
        ]
        self._resolve_details(
            [item.person_id == person_id and item.time >= start for item in self.role_details],
            "teacher",
        )

    def finalize_rows(self, time: float) -> SpanHistory:
        """Remove from `history`, and return, the rows of the spans that start before `time`."""
        count = int(np.searchsorted(self.history.span_starts, time))
        final_rows = self.history.select_rows(slice(count))
        self.history = self.history.select_rows(slice(count, None))
        self._resolve_details([item.time < time for item in self.role_details], "student")
        return final_rows

    def close_interval(self, end: float, running_instances: Sequence[Instance]) -> ClosedSpans:
        """Remove and return the spans that start before `end`. Their rows must be finalised."""
        count = int(np.searchsorted(self.spans[:, 0], end))
        closed = ClosedSpans(
            spans=np.minimum(self.spans[:count], end),
            category_counts=self.category_counts[:count],
            unreadable_counts=self.unreadable_counts[:count],
            flags=self.flags[:count],
            details=self.details[:count],
            instances=[*running_instances, *self.ended_instances],
            ended_instances=[item for item in self.ended_instances if item.end <= end],
        )
        self.spans, self.category_counts = self.spans[count:], self.category_counts[count:]
        self.unreadable_counts = self.unreadable_counts[count:]
        self.flags, self.details = self.flags[count:], self.details[count:]
        self.ended_instances = [item for item in self.ended_instances if item.end > end]
        return closed

    def change_behaviors(self, behaviors: Sequence[str]) -> None:
        """Finalise the counts, and convert them to other `behaviors`; new ones are unreadable."""
        self.finalize_rows(np.inf)
        student_counts = self.category_counts[:, : self.teacher_category].sum(axis=1)
        counts = np.zeros((len(student_counts), len(behaviors) + 2), np.int32)
        unreadable_counts = np.zeros((len(student_counts), len(behaviors) + 1), np.int32)
        unreadable_counts[:] = student_counts[:, None]
        for column, name in enumerate(behaviors):
            if name in self.behaviors:
                old_column = self.behaviors.index(name)
                counts[:, column] = self.category_counts[:, old_column]
                unreadable_counts[:, column] = self.unreadable_counts[:, old_column]
        counts[:, -2] = student_counts - counts.sum(axis=1)
        counts[:, -1] = self.category_counts[:, -1]
        unreadable_counts[:, -1] = self.unreadable_counts[:, -1]
        self.category_counts, self.unreadable_counts = counts, unreadable_counts
        self.behaviors = list(behaviors)
        self.history = SpanHistory.create_empty(len(behaviors))
        self.ended_instances = [item for item in self.ended_instances if item.behavior in behaviors]

    def _find_rows(self, person_id: int, start: float, end: float) -> np.ndarray:
        """Return the person's `history` rows in the spans that start in [start, end)."""
        starts = self.history.span_starts
        is_in_range = (starts >= start) & (starts < end)
        return np.flatnonzero(is_in_range & (self.history.person_ids == person_id))

    def _find_spans(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.spans[:, 0], self.history.span_starts[rows])

    def _move_rows(self, rows: np.ndarray, category: int) -> None:
        """`rows` are of one person, so each is in another span."""
        indices = self._find_spans(rows)
        self.category_counts[indices, self.history.categories[rows]] -= 1
        self.category_counts[indices, category] += 1
        self.history.categories[rows] = category

    def _resolve_details(self, is_resolved: list[bool], role: Role) -> None:
        """Remove the masked `role_details`, and add to their spans those that are for `role`."""
        items, self.role_details = self.role_details, []
        for item, is_final in zip(items, is_resolved, strict=True):
            if not is_final:
                self.role_details.append(item)
            elif item.role == role:
                self.add_details(item.details, item.time)
