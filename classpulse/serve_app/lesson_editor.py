"""Computes the lesson that results from an edit, a stage tap or a stop. It writes nothing."""

import time

from classpulse.schemas.api.lessons import (
    DEFAULT_LESSON_SECONDS,
    MAX_LESSON_SECONDS,
    MAX_MARKS,
    Lesson,
    LessonChange,
    Mark,
)
from classpulse.schemas.errors import ClasspulseError, ConflictError, attribute_errors_to
from classpulse.schemas.teaching import Teaching
from classpulse.store.lessons import Lessons

_MAX_MARK_LEAD_SECONDS = 3600
"""A mark more than this before the lesson start is assumed to be an offset, not Unix time."""


def resolve_tap_time(at: float | None) -> float:
    """Return the Unix time at which a tap takes effect: `at`, but no later than now."""
    now = time.time()
    if at is not None and at < now - MAX_LESSON_SECONDS:
        raise ClasspulseError("This tap is more than 12 hours old.", field="at")
    return now if at is None else min(at, now)


class LessonEditor:
    def __init__(self, lessons: Lessons, teaching: Teaching) -> None:
        self._lessons = lessons
        self._teaching = teaching

    def build_lesson(self, room: str, change: LessonChange) -> Lesson:
        """The default end is that of the template, clipped to the start of the next lesson."""
        start = time.time() if change.start is None else change.start
        end = start + DEFAULT_LESSON_SECONDS
        if change.template:
            _, end = self._expand_template(change.template, start)
        lesson = Lesson(room=room, start=start, end=end)
        lesson.end = self._clip_end(lesson, end)
        return self.apply_change(lesson, change)

    def apply_change(self, lesson: Lesson, change: LessonChange) -> Lesson:
        fields = change.model_dump(include={"title", "start", "end"}, exclude_none=True)
        lesson = lesson.model_copy(update=fields)
        if not 0 < lesson.end - lesson.start <= MAX_LESSON_SECONDS:
            field = "start" if change.end is None else "end"
            message = "A lesson must end after it starts, and within 12 hours."
            raise ClasspulseError(message, field=field)
        if change.template:
            marks, template_end = self._expand_template(change.template, lesson.start)
            if change.end is None and time.time() < lesson.end:
                lesson.end = max(lesson.end, self._clip_end(lesson, template_end))
            lesson.marks = [mark for mark in marks if mark.start < lesson.end]
        elif change.marks is not None:
            lesson.marks = self._resolve_marks(lesson, change.marks)
        return lesson

    def apply_tap(self, room: str, stage: str | None, at: float) -> Lesson:
        """Mark `stage` in the lesson that runs at `at`, or in a new one."""
        lesson = self.find_lesson(room, at) or self.build_lesson(room, LessonChange(start=at))
        stage = self._teaching.resolve_stage(stage)
        lesson.marks = self._drop_planned_marks(lesson, at)
        if lesson.get_stage_at(at) != stage:
            marks = [mark for mark in lesson.marks if mark.start != at]
            if len(marks) >= MAX_MARKS:
                raise ConflictError(f"A lesson can have at most {MAX_MARKS} marks.")
            lesson.marks = _sort_marks([*marks, Mark(stage=stage, start=at)])
        return lesson

    def apply_stop(self, room: str, at: float) -> Lesson:
        lesson = self.find_lesson(room, at)
        if lesson is None or lesson.start == at:
            raise ConflictError("No lesson is running in this room.")
        lesson.marks = self._drop_planned_marks(lesson, at)
        lesson.end = at
        return lesson

    def find_lesson(self, room: str, at: float) -> Lesson | None:
        return self._lessons.get_running_lessons([room], at).get(room)

    def _expand_template(self, template: str, start: float) -> tuple[list[Mark], float]:
        with attribute_errors_to("template"):
            return self._teaching.expand_template(template, start)

    def _clip_end(self, lesson: Lesson, end: float) -> float:
        """Limit `end` to the start of the next lesson, and to the maximum duration."""
        others = self._lessons.list_overlapping(lesson.room, lesson.start, end)
        next_starts = [
            other.start for other in others if other.start > lesson.start and other.id != lesson.id
        ]
        return min(end, lesson.start + MAX_LESSON_SECONDS, *next_starts)

    def _resolve_marks(self, lesson: Lesson, marks: list[Mark]) -> list[Mark]:
        """A stored mark may lie outside `lesson`, whose times can have changed; a new one not."""
        new_starts = {mark.start for mark in marks} - {mark.start for mark in lesson.marks}
        if any(start >= lesson.end for start in new_starts):
            raise ClasspulseError("A stage starts after the lesson has ended.", field="marks")
        if any(start < lesson.start - _MAX_MARK_LEAD_SECONDS for start in new_starts):
            message = "A stage starts long before the lesson: give Unix time."
            raise ClasspulseError(message, field="marks")
        resolve_stage = self._teaching.resolve_stage
        return _sort_marks(
            [Mark(stage=resolve_stage(mark.stage), start=mark.start) for mark in marks]
        )

    def _drop_planned_marks(self, lesson: Lesson, at: float) -> list[Mark]:
        """Return the marks up to `at`, and the later ones that record what has happened.

        A later mark is planned if it lies in the future, or if it is an unedited template step.
        """
        now, template_marks = time.time(), []
        for template in self._teaching.templates if lesson.marks else ():
            marks, _ = self._teaching.expand_template(template, lesson.marks[0].start)
            if marks[0] == lesson.marks[0]:
                template_marks += marks[1:]
        return [
            mark
            for mark in lesson.marks
            if mark.start <= at or (mark.start <= now and mark not in template_marks)
        ]


def _sort_marks(marks: list[Mark]) -> list[Mark]:
    return sorted(marks, key=lambda mark: mark.start)
