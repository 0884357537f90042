"""Lessons. Two lessons of one room never overlap."""

import math
import uuid
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from redis import Redis

from classpulse.schemas.api.lessons import MAX_LESSON_SECONDS, Lesson
from classpulse.schemas.errors import ClasspulseError, ConflictError, NotFoundError
from classpulse.store import keys

RECENT_LESSON_COUNT = 2
"""The room's newest interval can belong to the lesson before the running one."""


class LessonDiff(BaseModel):
    """What one write did to a room's lessons."""

    previous: list[Lesson]
    """The lessons that it overwrote or deleted."""
    written_revisions: dict[str, str] = {}
    """By ID, of the lessons that it stored."""


class Lessons:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis

    def get_lesson(self, lesson_id: str) -> Lesson:
        if (lesson := self.find_lesson(lesson_id)) is None:
            raise NotFoundError("There is no lesson with this id.")
        return lesson

    def find_lesson(self, lesson_id: str) -> Lesson | None:
        return next(iter(self._load_lessons([lesson_id])), None)

    def has_lesson(self, lesson_id: str) -> bool:
        return bool(self._redis.hexists(keys.LESSONS, lesson_id))

    def list_overlapping(self, room: str, start: float = 0, end: float = math.inf) -> list[Lesson]:
        """Return the lessons that overlap [start, end), oldest first."""
        key = keys.get_lessons_key(room)
        lesson_ids = self._redis.zrangebyscore(key, start - MAX_LESSON_SECONDS, f"({end}")
        return [lesson for lesson in self._load_lessons(lesson_ids) if lesson.end > start]

    def list_starting(
        self, room: str, start: float, end: float, limit: int, *, newest_first: bool
    ) -> list[Lesson]:
        """Return the first `limit` of the lessons that start in [start, end)."""
        key = keys.get_lessons_key(room)
        if newest_first:
            return self._load_lessons(self._redis.zrevrangebyscore(key, f"({end}", start, 0, limit))
        return self._load_lessons(self._redis.zrangebyscore(key, start, f"({end}", 0, limit))

    def count_intervals(self, lessons: Sequence[Lesson], lead_seconds: float) -> list[int]:
        """Count the intervals that start in each lesson, or in the `lead_seconds` before it."""
        with self._redis.pipeline(transaction=False) as pipeline:
            for lesson in lessons:
                key = keys.get_history_key(lesson.room)
                pipeline.zcount(key, lesson.start - lead_seconds, lesson.end)
            return pipeline.execute()

    def list_recent(self, rooms: Sequence[str], now: float) -> dict[str, list[Lesson]]:
        """Return each room's last `RECENT_LESSON_COUNT` lessons started by `now`, oldest first."""
        with self._redis.pipeline(transaction=False) as pipeline:
            for room in rooms:
                key = keys.get_lessons_key(room)
                pipeline.zrevrangebyscore(key, now, "-inf", 0, RECENT_LESSON_COUNT)
            replies = pipeline.execute()
        lesson_ids = [lesson_id for reply in replies for lesson_id in reversed(reply)]
        lessons_by_room: dict[str, list[Lesson]] = {room: [] for room in rooms}
        for lesson in self._load_lessons(lesson_ids):
            lessons_by_room[lesson.room].append(lesson)
        return lessons_by_room

    def get_running_lessons(self, rooms: Sequence[str], now: float) -> dict[str, Lesson]:
        """Return the lesson in progress at `now`, for the rooms that have one."""
        return {
            room: lesson
            for room, recent_lessons in self.list_recent(rooms, now).items()
            if (lesson := find_running_lesson(recent_lessons, now))
        }

    def put_lesson(
        self,
        room: str,
        build_lesson: Callable[[], Lesson],
        on_write: Callable[[Any, Lesson, LessonDiff], None] | None = None,
    ) -> Lesson:
        """Store the result of `build_lesson`, which is called again after a concurrent write.

        `on_write` receives the transaction's pipeline, to which it may add commands.
        """

        def build_valid_lesson() -> Lesson:
            lesson = build_lesson()
            if not 0 < lesson.end - lesson.start <= MAX_LESSON_SECONDS:
                raise ClasspulseError("A lesson must end after it starts, and within 12 hours.")
            overlapping = self.list_overlapping(room, lesson.start, lesson.end)
            if any(other.id != lesson.id for other in overlapping):
                raise ConflictError("The room has another lesson at that time.", field="start")
            return lesson

        def run_transaction(pipeline: Any) -> Lesson:
            try:
                lesson = build_valid_lesson()
            except ClasspulseError:
                # The reads may straddle a concurrent write. If so, this raises and forces a retry.
                pipeline.multi()
                pipeline.ping().execute()
                raise
            previous = self._load_lessons([lesson.id])
            pipeline.multi()
            write_lesson(pipeline, lesson)
            if on_write:
                revisions = {lesson.id: lesson.revision}
                on_write(
                    pipeline, lesson, LessonDiff(previous=previous, written_revisions=revisions)
                )
            return lesson

        key = keys.get_lessons_key(room)
        return self._redis.transaction(run_transaction, key, value_from_callable=True)

    def replace_planned_lessons(
        self, room: str, planned: Sequence[Lesson], now: float
    ) -> LessonDiff:
        """Replace the timetabled lessons that start after `now` with `planned`.

        Other lessons are kept, and a planned lesson that overlaps one of them is skipped.
        """

        def run_transaction(pipeline: Any) -> LessonDiff:
            diff, kept = LessonDiff(previous=[]), list[Lesson]()
            for lesson in self.list_overlapping(room, now):
                is_replaced = lesson.from_timetable and lesson.start > now
                (diff.previous if is_replaced else kept).append(lesson)
            pipeline.multi()
            delete_lessons(pipeline, room, {lesson.id for lesson in diff.previous})
            for lesson in planned:
                if not any(other.start < lesson.end and lesson.start < other.end for other in kept):
                    write_lesson(pipeline, lesson)
                    diff.written_revisions[lesson.id] = lesson.revision
            return diff

        key = keys.get_lessons_key(room)
        return self._redis.transaction(run_transaction, key, value_from_callable=True)

    def revert_diff(self, room: str, diff: LessonDiff) -> bool:
        """Return False, and write nothing, if a later write changed or displaced its lessons."""
        lesson_ids = {*diff.written_revisions, *(lesson.id for lesson in diff.previous)}

        def run_transaction(pipeline: Any) -> bool:
            current = self._load_lessons(list(lesson_ids))
            if {lesson.id: lesson.revision for lesson in current} != diff.written_revisions:
                return False
            if diff.previous:
                nearby = self.list_overlapping(room, diff.previous[0].start, diff.previous[-1].end)
                others = [lesson for lesson in nearby if lesson.id not in lesson_ids]
                ranges = sorted((lesson.start, lesson.end) for lesson in others + diff.previous)
                if any(start < end for (_, end), (start, _) in pairwise(ranges)):
                    return False
            pipeline.multi()
            delete_lessons(pipeline, room, lesson_ids)
            for lesson in diff.previous:
                write_lesson(pipeline, lesson)
            return True

        key = keys.get_lessons_key(room)
        return self._redis.transaction(run_transaction, key, value_from_callable=True)

    def remove_lesson(
        self, room: str, lesson_id: str, check_lesson: Callable[[Lesson], None]
    ) -> LessonDiff:
        """Delete the lesson, unless `check_lesson` raises for its state at that moment."""

        def run_transaction(pipeline: Any) -> LessonDiff:
            lesson = self.get_lesson(lesson_id)
            check_lesson(lesson)
            pipeline.multi()
            delete_lessons(pipeline, room, {lesson_id})
            return LessonDiff(previous=[lesson])

        key = keys.get_lessons_key(room)
        return self._redis.transaction(run_transaction, key, value_from_callable=True)

    def remove_lessons(self, room: str, lesson_ids: set[str]) -> None:
        with self._redis.pipeline() as pipeline:
            delete_lessons(pipeline, room, lesson_ids)
            pipeline.execute()

    def _load_lessons(self, lesson_ids: Sequence[bytes | str]) -> list[Lesson]:
        stored = self._redis.hmget(keys.LESSONS, lesson_ids) if lesson_ids else []
        return [Lesson.model_validate_json(lesson) for lesson in stored if lesson]


def find_running_lesson(recent_lessons: Sequence[Lesson], now: float) -> Lesson | None:
    """`recent_lessons` is one room's entry of `Lessons.list_recent` for the same `now`."""
    return next((lesson for lesson in recent_lessons if now < lesson.end), None)


def write_lesson(pipeline: Any, lesson: Lesson) -> None:
    lesson.id = lesson.id or uuid.uuid4().hex
    key = keys.get_lessons_key(lesson.room)
    pipeline.hset(keys.LESSONS, lesson.id, lesson.model_dump_json(exclude_computed_fields=True))
    pipeline.zrem(key, lesson.id)  # triggers WATCH even if the score is unchanged
    pipeline.zadd(key, {lesson.id: lesson.start})
    pipeline.sadd(keys.ROOMS, lesson.room)


def delete_lessons(pipeline: Any, room: str, lesson_ids: set[str]) -> None:
    if lesson_ids:
        pipeline.hdel(keys.LESSONS, *lesson_ids).zrem(keys.get_lessons_key(room), *lesson_ids)
