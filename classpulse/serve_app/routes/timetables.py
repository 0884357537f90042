"""Routes that replace and remove a room's timetable."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request

from classpulse.inputs.times import parse_time_zone
from classpulse.inputs.timetable import parse_timetable
from classpulse.schemas.api.access import Access
from classpulse.schemas.api.cameras import Name
from classpulse.schemas.api.lessons import Lesson, Timetable
from classpulse.schemas.errors import attribute_errors_to
from classpulse.serve_app.auth import AdminAccess
from classpulse.serve_app.changes import UndoIds, describe_undo_header
from classpulse.serve_app.room_queries import RoomQueries
from classpulse.store.undo import LessonUndo, UndoLog, UndoRecord

_PATH = "/v1/rooms/{room:path}/timetable"
_TEXT_BODY = {"requestBody": {"content": {"text/plain": {"schema": {"type": "string"}}}}}


async def _read_body(request: Request) -> bytes:
    return await request.body()


def create_timetable_router(queries: RoomQueries) -> APIRouter:
    router = APIRouter()
    store, undo_log = queries.store, UndoLog(queries.store)

    def replace_timetable(
        room: str, planned: Sequence[Lesson], zone_name: str | None, access: Access
    ) -> UndoRecord:
        """An empty `planned` removes the timetable."""
        action = "timetable.import" if planned else "timetable.remove"
        detail = f"{len(planned)} lessons" if planned else ""
        with store.audit.record_change(access.name, action, room, detail):
            previous_options = store.rooms.get_options([room])[room]
            diff = store.lessons.replace_planned_lessons(room, planned, time.time())
            options = store.rooms.update_options(
                room,
                timetable_until=planned[-1].end if planned else None,
                timetable_timezone=zone_name,
            )
        undo = LessonUndo(room=room, diff=diff, options=(previous_options, options))
        return UndoRecord(action=action, target=room, detail=detail, undo=undo)

    @router.put(_PATH, openapi_extra=_TEXT_BODY, responses=describe_undo_header())
    def import_timetable(
        room: Annotated[Name, Path()],
        access: AdminAccess,
        undo_ids: UndoIds,
        body: Annotated[bytes, Depends(_read_body)],
        timezone: Annotated[
            str | None, Query(max_length=64, description="For times without a time zone.")
        ] = None,
    ) -> Timetable:
        """Replace the timetable with a table or a calendar. Cameras then run only in lessons."""
        with attribute_errors_to("timezone"):
            time_zone = parse_time_zone(timezone) if timezone else None
        now = datetime.now(UTC)
        planned, file_zone_name = parse_timetable(body, room, time_zone, now, queries.teaching)
        record = replace_timetable(
            room, planned, str(time_zone) if time_zone else file_zone_name, access
        )
        undo_log.save_record(undo_ids.issue_digest(), record)
        return Timetable(lessons=len(planned), first=planned[0].start, last=planned[-1].end)

    @router.delete(_PATH, status_code=204, responses=describe_undo_header(204))
    def remove_timetable(room: str, access: AdminAccess, undo_ids: UndoIds) -> None:
        """The room's cameras then run continuously again."""
        record = replace_timetable(room, [], None, access)
        undo_log.save_record(undo_ids.issue_digest(), record)

    return router
