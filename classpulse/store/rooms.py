"""Room options, schedules and live snapshots."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from redis import Redis

from classpulse.schemas.api.intervals import Snapshot
from classpulse.schemas.api.lessons import Lesson
from classpulse.schemas.api.rooms import RoomOptions
from classpulse.store import keys
from classpulse.store.lessons import Lessons, find_running_lesson


@dataclass(frozen=True)
class RoomSchedule:
    """A room's options and lessons at one point in time."""

    options: RoomOptions
    recent_lessons: list[Lesson]
    running_lesson: Lesson | None
    now: float

    @property
    def is_idle(self) -> bool:
        """Whether the room has a timetable and no running lesson, which pauses its cameras."""
        return bool(self.options.timetable_until) and self.running_lesson is None

    @property
    def is_expired(self) -> bool:
        """Whether the room is idle and the last lesson of its timetable has ended."""
        return self.is_idle and self.now >= (self.options.timetable_until or 0)


class Rooms:
    def __init__(self, redis: Redis, lessons: Lessons) -> None:
        self._redis: Any = redis
        self._lessons = lessons

    def list_configured_rooms(self) -> list[str]:
        """Return the rooms whose options differ from the defaults."""
        return [room.decode() for room in self._redis.hkeys(keys.ROOM_OPTIONS)]

    def get_options(self, rooms: Sequence[str]) -> dict[str, RoomOptions]:
        stored = self._redis.hmget(keys.ROOM_OPTIONS, rooms) if rooms else []
        return {
            room: RoomOptions.model_validate_json(options or "{}")
            for room, options in zip(rooms, stored, strict=True)
        }

    def update_options(self, room: str, **changes: Any) -> RoomOptions:
        def run_transaction(pipeline: Any) -> RoomOptions:
            stored = pipeline.hget(keys.ROOM_OPTIONS, room)
            options = RoomOptions.model_validate_json(stored or "{}").model_copy(update=changes)
            pipeline.multi()
            if options == RoomOptions():
                pipeline.hdel(keys.ROOM_OPTIONS, room)
            else:
                pipeline.hset(keys.ROOM_OPTIONS, room, options.model_dump_json())
            return options

        return self._redis.transaction(run_transaction, keys.ROOM_OPTIONS, value_from_callable=True)

    def get_schedules(self, rooms: Iterable[str], now: float) -> dict[str, RoomSchedule]:
        """Return each room's schedule at `now`, in the order of `rooms`."""
        unique_rooms = list(dict.fromkeys(rooms))
        options = self.get_options(unique_rooms)
        return {
            room: RoomSchedule(options[room], lessons, find_running_lesson(lessons, now), now)
            for room, lessons in self._lessons.list_recent(unique_rooms, now).items()
        }

    def get_snapshots(self, rooms: Sequence[str]) -> list[Snapshot | None]:
        """Return each room's live counts, or None if they have expired."""
        stored = self._redis.mget([keys.get_snapshot_key(room) for room in rooms]) if rooms else []
        return [Snapshot.model_validate_json(snapshot) if snapshot else None for snapshot in stored]
