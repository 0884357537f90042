"""Removal of a room with everything that is stored about it."""

import secrets
import time
from typing import Any

from classpulse.schemas.errors import ConflictError, NotFoundError
from classpulse.store import Store, keys
from classpulse.store.lessons import delete_lessons
from classpulse.store.undo import UNDO_TTL_SECONDS, RoomUndo

_HISTORY_TTL_SECONDS = UNDO_TTL_SECONDS + 30
"""Longer than the undo record's, which is written later and needs the history."""
_REMOVAL_TTL_SECONDS = 86400


def remove_room(store: Store, room: str) -> RoomUndo:
    """Delete the room's options and lessons, and move its intervals to an expiring key."""
    history_key = keys.get_history_key(room)
    removed_key = keys.get_removed_history_key(secrets.token_hex())

    def run_transaction(pipeline: Any) -> RoomUndo:
        if store.cameras.has_camera_in(room):
            raise ConflictError("The room still has a camera. Move or remove it first.")
        if not store.history.has_room(room):
            raise NotFoundError("There is no room with this name.")
        undo = RoomUndo(
            room=room,
            options=store.rooms.get_options([room])[room],
            lessons=store.lessons.list_overlapping(room),
            history_key=removed_key if pipeline.exists(history_key) else None,
        )
        pipeline.multi()
        if undo.history_key:
            pipeline.rename(history_key, removed_key).expire(removed_key, _HISTORY_TTL_SECONDS)
        delete_lessons(pipeline, room, {lesson.id for lesson in undo.lessons})
        pipeline.hdel(keys.ROOM_OPTIONS, room).srem(keys.ROOMS, room)
        pipeline.delete(keys.get_snapshot_key(room))
        pipeline.set(keys.get_removal_key(room), time.time(), ex=_REMOVAL_TTL_SECONDS)
        return undo

    watched_keys = (keys.CAMERAS, keys.ROOM_OPTIONS, history_key, keys.get_lessons_key(room))
    redis: Any = store.redis
    return redis.transaction(run_transaction, *watched_keys, value_from_callable=True)
