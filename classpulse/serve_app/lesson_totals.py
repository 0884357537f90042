"""The totals of lessons, cached so that a term's lessons are listed quickly."""

import time
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from classpulse.analytics.intervals import merge_intervals
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.api.lessons import Lesson, LessonSummary
from classpulse.serve_app.room_queries import RoomQueries

MAX_CACHED_LESSONS = 5000
_MARGIN_SECONDS = 2 * 3600
"""Twice the longest interval. Nothing further from a lesson than this affects its totals."""


class LessonTotals:
    """The cache is per process, as is the teaching file, and is never invalidated.

    Its key holds all that the totals depend on. Stored intervals are immutable, so their count
    near the lesson changes when any is added or deleted.
    """

    def __init__(self, queries: RoomQueries) -> None:
        self._queries = queries
        self._get_cached_totals = lru_cache(MAX_CACHED_LESSONS)(self._load_totals)

    def summarize_lessons(self, room: str, lessons: Sequence[Lesson]) -> list[LessonSummary]:
        """`lessons` are ordered by time, in either direction."""
        if not lessons:
            return []
        store, now = self._queries.store, time.time()
        interval_counts = store.lessons.count_intervals(lessons, _MARGIN_SECONDS)
        first, last = sorted((lessons[0], lessons[-1]), key=lambda lesson: lesson.start)
        # The preceding lesson's last stage applies to the interval before a lesson's first.
        ordered = store.lessons.list_overlapping(room, first.start - _MARGIN_SECONDS, last.end)
        preceding_revisions = {
            lesson.id: preceding.revision
            for preceding, lesson in pairwise(ordered)
            if preceding.end > lesson.start - _MARGIN_SECONDS
        }
        summaries = []
        for lesson, interval_count in zip(lessons, interval_counts, strict=True):
            if lesson.start > now or not interval_count:
                totals = None
            elif lesson.end > now - _MARGIN_SECONDS:  # Its last interval may still be open.
                totals = self._compute_totals(lesson)
            else:
                dependencies = (interval_count, preceding_revisions.get(lesson.id))
                totals = self._get_cached_totals(lesson.model_dump_json(), dependencies)
            summaries.append(LessonSummary(**dict(lesson), whole=totals))
        return summaries

    def _load_totals(self, lesson_json: str, _dependencies: object) -> Interval | None:
        return self._compute_totals(Lesson.model_validate_json(lesson_json))

    def _compute_totals(self, lesson: Lesson) -> Interval | None:
        intervals = self._queries.list_lesson_intervals(lesson)
        return merge_intervals(intervals) if intervals else None
