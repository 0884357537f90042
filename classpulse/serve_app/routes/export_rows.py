"""The rows of an export, produced in constant memory."""

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import batched
from typing import Any
from zoneinfo import ZoneInfo

from classpulse.analytics.intervals import (
    group_by_step,
    iter_parts,
    merge_unless_single,
)
from classpulse.analytics.reporting.export import ColumnLayout, iter_csv_chunks
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.api.lessons import Lesson
from classpulse.schemas.teaching import Teaching

INTERVALS_PER_MERGE = 2880
"""One day of 30 s intervals. A longer step is merged from partial merges of this size."""
_ROWS_PER_LAYOUT = 500
_CONTEXT_COLUMNS = (
    *("start_local", "end_local", "timezone", "lesson_id", "lesson_title", "stage_label"),
    "other_metrics",
)


def iter_steps(intervals: Iterable[Interval], step: float, origin: float) -> Iterator[Interval]:
    """Merge `intervals` into steps of `step` seconds, aligned to `origin`."""
    for group in group_by_step(intervals, step, origin):
        partial_merges = []
        stage_seconds: dict[str | None, float] = defaultdict(float)
        for batch in batched(group, INTERVALS_PER_MERGE, strict=False):
            partial_merges.append(merge_unless_single(batch))
            for part in iter_parts(batch):
                stage_seconds[part.stage] += part.end - part.start
        merged = merge_unless_single(partial_merges)
        merged.stage = max(stage_seconds, key=stage_seconds.__getitem__)
        yield merged


@dataclass(frozen=True)
class ExportTable:
    """A CSV whose header is known before its rows are read."""

    metric_columns: Sequence[str]
    """A metric that is not among these goes into the JSON object in `other_metrics`."""
    labels: Sequence[str]
    lessons: Sequence[Lesson]
    """Sorted by time."""
    teaching: Teaching
    time_zone: ZoneInfo

    def iter_csv(self, intervals: Iterable[Interval]) -> Iterator[str]:
        header = [*self.metric_columns, *_CONTEXT_COLUMNS]
        return iter_csv_chunks(header, self._iter_rows(intervals))

    def _iter_rows(self, intervals: Iterable[Interval]) -> Iterator[list[Any]]:
        for batch in batched(intervals, _ROWS_PER_LAYOUT, strict=False):
            layout = ColumnLayout(batch, self.labels)
            for interval in batch:
                metrics = dict(zip(layout.names, layout.build_row(interval), strict=True))
                row = [metrics.pop(name, None) for name in self.metric_columns]
                others = {name: value for name, value in metrics.items() if value is not None}
                lesson = self._find_lesson(interval)
                yield [
                    *row,
                    self._format_time(interval.start),
                    self._format_time(interval.end),
                    self.time_zone.key,
                    *((lesson.id, lesson.title) if lesson else (None, None)),
                    interval.stage and self.teaching.get_stage_label(interval.stage),
                    json.dumps(others) if others else None,
                ]

    def _find_lesson(self, interval: Interval) -> Lesson | None:
        """Return the lesson that covers at least half of `interval`, if there is one."""
        midpoint = (interval.start + interval.end) / 2
        index = bisect_right(self.lessons, midpoint, key=lambda lesson: lesson.start)
        for lesson in self.lessons[max(0, index - 2) : index]:
            overlap = min(lesson.end, interval.end) - max(lesson.start, interval.start)
            if 2 * overlap >= interval.end - interval.start:
                return lesson
        return None

    def _format_time(self, timestamp: float) -> str:
        """Omit the UTC offset, with which spreadsheets would read the value as text."""
        local_time = datetime.fromtimestamp(timestamp, self.time_zone)
        return local_time.replace(tzinfo=None).isoformat(" ", "seconds")
