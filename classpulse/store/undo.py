"""Expiring records of recent changes: how to revert each, and which request made it."""

import zlib
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BaseModel, Field

from classpulse.schemas.api.access import Access
from classpulse.schemas.api.lessons import Lesson
from classpulse.schemas.api.rooms import RoomOptions
from classpulse.schemas.errors import ConflictError, NotFoundError
from classpulse.store import keys
from classpulse.store.cameras import CameraRecord
from classpulse.store.lessons import LessonDiff, write_lesson

if TYPE_CHECKING:
    from classpulse.store import Store

UNDO_TTL_SECONDS = 600
IDEMPOTENCY_TTL_SECONDS = 86400
TIMETABLE_FIELDS = {"timetable_until", "timetable_timezone"}


def _create_conflict(subject: str) -> ConflictError:
    return ConflictError(f"The {subject} has changed since, so this cannot be undone.")


class LessonUndo(BaseModel):
    kind: Literal["lessons"] = "lessons"
    room: str
    diff: LessonDiff
    options: tuple[RoomOptions, RoomOptions] | None = None
    """Before and after a change of the timetable."""

    def revert_change(self, store: Store) -> None:
        subject = "timetable" if self.options else "lesson"
        if self.diff.previous and not store.has_room(self.room):
            raise _create_conflict("room")
        if self.options:
            current = store.rooms.get_options([self.room])[self.room]
            if _get_timetable_fields(current) != _get_timetable_fields(self.options[1]):
                raise _create_conflict(subject)
        if not store.lessons.revert_diff(self.room, self.diff):
            raise _create_conflict(subject)
        if self.options:
            store.rooms.update_options(self.room, **_get_timetable_fields(self.options[0]))
            store.history.delete_intervals(self.room, 0, 0)  # Unlists the room if it is empty.


def _get_timetable_fields(options: RoomOptions) -> dict[str, Any]:
    return options.model_dump(include=TIMETABLE_FIELDS)


class CameraUndo(BaseModel):
    kind: Literal["camera"] = "camera"
    previous: CameraRecord
    written: CameraRecord | None
    """None if the camera was removed."""

    def revert_change(self, store: Store) -> None:
        def get_previous(current: CameraRecord) -> CameraRecord:
            if self.written and self.written.spec.certificate_pin is None:
                current.spec.certificate_pin = None  # A connection has set it, not a user.
            if current != self.written:
                raise _create_conflict("camera")
            return self.previous

        if self.written is None:
            store.cameras.add_camera(self.previous)
            return
        try:
            store.cameras.update_camera(self.previous.spec.id, get_previous)
        except NotFoundError:
            raise _create_conflict("camera") from None


class TokenUndo(BaseModel):
    kind: Literal["token"] = "token"
    digest: str
    access: Access

    def revert_change(self, store: Store) -> None:
        store.tokens.add_token(self.digest, self.access, allow_revoked=True)


class RoomUndo(BaseModel):
    kind: Literal["room"] = "room"
    room: str
    options: RoomOptions
    lessons: list[Lesson]
    history_key: str | None
    """The expiring key to which the room's intervals were moved, if it had any."""

    def revert_change(self, store: Store) -> None:
        history_key = keys.get_history_key(self.room)

        def run_transaction(pipeline: Any) -> None:
            if store.has_room(self.room):
                raise ConflictError("The room is in use again, so this cannot be undone.")
            pipeline.multi()
            if self.history_key:
                pipeline.rename(self.history_key, history_key).persist(history_key)
            if self.options != RoomOptions():
                pipeline.hset(keys.ROOM_OPTIONS, self.room, self.options.model_dump_json())
            for lesson in self.lessons:
                write_lesson(pipeline, lesson)
            pipeline.sadd(keys.ROOMS, self.room).delete(keys.get_removal_key(self.room))

        store.redis.transaction(run_transaction, keys.CAMERAS, keys.ROOMS)


type Undo = LessonUndo | CameraUndo | TokenUndo | RoomUndo


class UndoRecord(BaseModel):
    """`action`, `target` and `detail` describe the change in the audit log's terms."""

    version: Literal[1] = 1
    action: str
    target: str
    detail: str = ""
    undo: Annotated[Undo, Field(discriminator="kind")]


class FirstResponse(BaseModel):
    """The result of the first request with an idempotency key."""

    version: Literal[1] = 1
    lesson: Lesson
    undo_id: str


class UndoLog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._redis: Any = store.redis

    def save_record(self, digest: str, record: UndoRecord, pipeline: Any = None) -> None:
        """Compressed, because a timetable's record holds thousands of lessons."""
        encoded = zlib.compress(record.model_dump_json(exclude_computed_fields=True).encode())
        client = self._redis if pipeline is None else pipeline
        client.set(keys.get_undo_key(digest), encoded, ex=UNDO_TTL_SECONDS)

    def revert_change(self, digest: str, by: str) -> None:
        """Restore the previous state. The record is kept if that raises `ConflictError`."""
        key = keys.get_undo_key(digest)
        if (stored := self._redis.get(key)) is None:
            raise NotFoundError("This was undone already, or is more than 10 minutes old.")
        record = UndoRecord.model_validate_json(zlib.decompress(stored))
        action = f"{record.action}.undo"
        with self._store.audit.record_change(by, action, record.target, record.detail):
            record.undo.revert_change(self._store)
        self._redis.delete(key)

    def find_response(self, digest: str) -> FirstResponse | None:
        stored = self._redis.get(keys.get_idempotency_key(digest))
        return stored and FirstResponse.model_validate_json(stored)

    def save_response(self, digest: str, response: FirstResponse, pipeline: Any) -> None:
        key = keys.get_idempotency_key(digest)
        pipeline.set(key, response.model_dump_json(), ex=IDEMPOTENCY_TTL_SECONDS)
