"""Routes that create, change and remove lessons and their stage marks."""

import hashlib
import json
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from fastapi import APIRouter

from classpulse.schemas.api.access import Access
from classpulse.schemas.api.lessons import Lesson, LessonChange, StageNow, Tap
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.teaching import Teaching
from classpulse.serve_app.auth import ReaderAccess, TeacherAccess
from classpulse.serve_app.changes import (
    IdempotencyKey,
    IfMatch,
    UndoIds,
    check_revision,
    describe_undo_header,
)
from classpulse.serve_app.lesson_editor import LessonEditor, resolve_tap_time
from classpulse.serve_app.room_queries import RoomQueries
from classpulse.store.lessons import LessonDiff
from classpulse.store.undo import FirstResponse, LessonUndo, UndoLog, UndoRecord


class _AuditFields(NamedTuple):
    action: str
    detail: str = ""


class _RepeatedRequestError(ClasspulseError):
    """Aborts the transaction, and so removes the audit entry, of a repeated request."""

    def __init__(self, first_response: FirstResponse) -> None:
        self.first_response = first_response


def _create_undo_record(room: str, lesson_id: str, diff: LessonDiff) -> UndoRecord:
    """The record names the lesson, so that `restore` can order its undo against a backup."""
    action = "add" if not diff.previous else "change" if diff.written_revisions else "remove"
    undo = LessonUndo(room=room, diff=diff)
    return UndoRecord(action=f"lesson.{action}", target=room, detail=lesson_id, undo=undo)


def create_lesson_router(queries: RoomQueries) -> APIRouter:
    router = APIRouter(prefix="/v1")
    store, lessons = queries.store, queries.store.lessons
    editor, undo_log = LessonEditor(lessons, queries.teaching), UndoLog(store)

    def write_lesson(
        room: str,
        build_lesson: Callable[[], Lesson],
        audit: _AuditFields,
        access: Access,
        undo_ids: UndoIds,
        request_key: tuple[str, str | None] = ("", None),
    ) -> Lesson:
        """Store the lesson, its undo record and the response to `request_key` in one transaction.

        `request_key`: the route's name, and the request's idempotency key.
        """
        undo_id, has_key = undo_ids.issue_id(), bool(request_key[1])
        digest = hashlib.sha256(json.dumps([access.name, room, request_key]).encode()).hexdigest()

        def build_once() -> Lesson:
            if has_key and (first_response := undo_log.find_response(digest)):
                raise _RepeatedRequestError(first_response)
            return build_lesson()

        def save_records(pipeline: Any, lesson: Lesson, diff: LessonDiff) -> None:
            record = _create_undo_record(room, lesson.id, diff)
            undo_log.save_record(undo_ids.compute_digest(undo_id), record, pipeline)
            if has_key:
                response = FirstResponse(lesson=lesson, undo_id=undo_id)
                undo_log.save_response(digest, response, pipeline)

        try:
            with store.audit.record_change(access.name, audit.action, room, audit.detail):
                return lessons.put_lesson(room, build_once, save_records)
        except _RepeatedRequestError as repeat:
            first_response = repeat.first_response
            undo_ids.send_id(first_response.undo_id)
            return lessons.find_lesson(first_response.lesson.id) or first_response.lesson

    def describe_tap(room: str, at: float | None, audit: _AuditFields, field: str) -> _AuditFields:
        """A tap that arrives after its lesson has ended is audited as a change of that lesson."""
        lesson = None if at is None else editor.find_lesson(room, min(at, time.time()))
        if lesson and lesson.end <= time.time():
            return _AuditFields("lesson.change", f"{lesson.id}: {field}")
        return audit

    @router.get("/teaching")
    def get_teaching(_: ReaderAccess) -> Teaching:
        """The configured stages, templates and strategies."""
        return queries.teaching

    @router.post("/rooms/{room:path}/lessons", status_code=201, responses=describe_undo_header(201))
    def start_lesson(
        room: str,
        access: TeacherAccess,
        undo_ids: UndoIds,
        change: LessonChange | None = None,
        idempotency_key: IdempotencyKey = None,
    ) -> Lesson:
        """Create a lesson that starts now, or from `start` to `end`. 409 if it overlaps another."""
        queries.require_room(room)
        return write_lesson(
            room,
            lambda: editor.build_lesson(room, change or LessonChange()),
            _AuditFields("lesson.add"),
            access,
            undo_ids,
            ("lessons", idempotency_key),
        )

    @router.post("/rooms/{room:path}/stage", responses=describe_undo_header())
    def mark_stage(
        room: str,
        body: StageNow,
        access: TeacherAccess,
        undo_ids: UndoIds,
        idempotency_key: IdempotencyKey = None,
    ) -> Lesson:
        """Set the stage from `at` until the next mark. Starts a lesson if none runs at `at`."""
        queries.require_room(room)
        return write_lesson(
            room,
            lambda: editor.apply_tap(room, body.stage, resolve_tap_time(body.at)),
            describe_tap(room, body.at, _AuditFields("lesson.mark", body.stage or ""), "marks"),
            access,
            undo_ids,
            ("stage", idempotency_key),
        )

    @router.post("/rooms/{room:path}/stop", responses=describe_undo_header())
    def stop_lesson(
        room: str,
        access: TeacherAccess,
        undo_ids: UndoIds,
        body: Tap | None = None,
        idempotency_key: IdempotencyKey = None,
    ) -> Lesson:
        """End the lesson that runs at `at`. 409 if there is none."""
        at = body.at if body else None
        return write_lesson(
            room,
            lambda: editor.apply_stop(room, resolve_tap_time(at)),
            describe_tap(room, at, _AuditFields("lesson.stop"), "end"),
            access,
            undo_ids,
            ("stop", idempotency_key),
        )

    @router.patch("/lessons/{id}", responses=describe_undo_header())
    def change_lesson(
        id: str,
        change: LessonChange,
        access: TeacherAccess,
        undo_ids: UndoIds,
        if_match: IfMatch = None,
    ) -> Lesson:
        """Changed marks also apply to the intervals already stored."""

        def build_lesson() -> Lesson:
            lesson = lessons.get_lesson(id)
            check_revision(if_match, lesson.revision, "lesson")
            return editor.apply_change(lesson, change)

        room = queries.get_accessible_lesson(id, access).room
        audit = _AuditFields("lesson.change", f"{id}: {', '.join(sorted(change.model_fields_set))}")
        return write_lesson(room, build_lesson, audit, access, undo_ids)

    @router.delete("/lessons/{id}", status_code=204, responses=describe_undo_header(204))
    def remove_lesson(
        id: str, access: TeacherAccess, undo_ids: UndoIds, if_match: IfMatch = None
    ) -> None:
        """The lesson's intervals are kept."""
        room = queries.get_accessible_lesson(id, access).room
        with store.audit.record_change(access.name, "lesson.remove", room, id):
            diff = lessons.remove_lesson(
                room, id, lambda lesson: check_revision(if_match, lesson.revision, "lesson")
            )
        undo_log.save_record(undo_ids.issue_digest(), _create_undo_record(room, id, diff))

    return router
