"""/v1/rooms: the room list, room options and interval history."""

import math
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query

from classpulse.schemas.api.rooms import Deleted, IntervalPage, RoomChoices, RoomList, RoomOptions
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings
from classpulse.serve_app.adaptations import validate_adaptation
from classpulse.serve_app.auth import AdminAccess, ReaderAccess
from classpulse.serve_app.changes import UndoIds, describe_undo_header
from classpulse.serve_app.room_queries import RoomQueries
from classpulse.serve_app.routes.parameters import (
    CURSOR_DESCRIPTION,
    DEFAULT_PAGE_SIZE,
    OptionalTimestamp,
    PageSize,
    RequiredTimestamp,
)
from classpulse.store.room_removal import remove_room
from classpulse.store.undo import UndoLog, UndoRecord

IntervalCursor = Annotated[
    str | None, Query(pattern=r"^[0-9]{1,12}(\.[0-9]{1,20})?$", description=CURSOR_DESCRIPTION)
]


def create_room_router(queries: RoomQueries, settings: Settings) -> APIRouter:
    router = APIRouter(prefix="/v1/rooms")
    store = queries.store

    @router.get("")
    def list_rooms(access: ReaderAccess) -> RoomList:
        overview = store.read_overview(access.can_access_room, include_history_rooms=True)
        return RoomList(items=queries.describe_rooms(overview))

    @router.put("/{room:path}/options")
    def set_room_options(room: str, choices: RoomChoices, access: AdminAccess) -> RoomOptions:
        """An omitted field keeps its value."""
        queries.require_room(room)
        validate_adaptation(choices.adaptation, settings)
        changes = {name: getattr(choices, name) for name in choices.model_fields_set}
        detail = choices.model_dump_json(exclude_unset=True, exclude={"adaptation": {"heads"}})
        with store.audit.record_change(access.name, "room.change", room, detail):
            return store.rooms.update_options(room, **changes)

    @router.post("/{room:path}/remove", status_code=204, responses=describe_undo_header(204))
    def remove_empty_room(room: str, access: AdminAccess, undo_ids: UndoIds) -> None:
        """Delete the room's options, timetable, lessons and history. 409 if it has a camera."""
        with store.audit.record_change(access.name, "room.remove", room):
            undo = remove_room(store, room)
        record = UndoRecord(action="room.remove", target=room, undo=undo)
        UndoLog(store).save_record(undo_ids.issue_digest(), record)

    @router.get("/{room:path}/intervals")
    def list_intervals(
        room: str,
        _: ReaderAccess,
        start: OptionalTimestamp = None,
        end: OptionalTimestamp = None,
        limit: PageSize = DEFAULT_PAGE_SIZE,
        cursor: IntervalCursor = None,
    ) -> IntervalPage:
        """The intervals that begin at or after `start` and before `end`, oldest first."""
        start, end = max(start or 0, float(cursor or 0)), math.inf if end is None else end
        intervals = list(islice(queries.iter_intervals(room, start, end), limit + 1))
        if not intervals:
            queries.require_room(room)
        next_cursor = str(intervals[limit].start) if len(intervals) > limit else None
        return IntervalPage(items=intervals[:limit], next=next_cursor)

    @router.delete("/{room:path}/intervals")
    def delete_history(
        room: str, start: RequiredTimestamp, end: RequiredTimestamp, access: AdminAccess
    ) -> Deleted:
        """Delete the intervals that begin in the range, and the past lessons entirely within it."""
        queries.require_room(room)
        if end <= start:
            raise ClasspulseError("The end must come after the start.", field="end")
        detail = f"{start:.16g} to {end:.16g}"
        with store.audit.record_change(access.name, "history.delete", room, detail):
            return store.delete_history(room, start, end)

    return router
