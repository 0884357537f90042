"""All access to Redis. Redis holds the service's state, so any other process may crash."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from classpulse.schemas.api.cameras import Camera
from classpulse.schemas.api.rooms import Deleted
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import clean_name
from classpulse.schemas.settings import Settings, restore_secrets
from classpulse.store import keys
from classpulse.store.audit import Audit
from classpulse.store.cameras import CameraRecord, Cameras
from classpulse.store.history import History
from classpulse.store.leases import Leases
from classpulse.store.lessons import Lessons
from classpulse.store.logins import LoginFailures
from classpulse.store.retention import Retention
from classpulse.store.rooms import Rooms, RoomSchedule
from classpulse.store.streams import Streams
from classpulse.store.tokens import Tokens

FORMAT_VERSION = 1
SOCKET_TIMEOUT_SECONDS = 5
CONNECT_TIMEOUT_SECONDS = 2


class Overview(NamedTuple):
    cameras: list[Camera]
    """Sorted by ID."""
    schedules: dict[str, RoomSchedule]
    """By room name, in sorted order."""


class Store:
    """One Redis connection pool, with an attribute for each kind of record."""

    def __init__(self, settings: Settings) -> None:
        settings = restore_secrets(settings)
        if settings.redis_url is None or settings.secret_key is None:
            raise ClasspulseError("The settings redis_url and secret_key are both needed.")
        try:
            # No automatic retries: callers retry from Redis's state, not by repeating a write.
            self.redis: Redis = Redis.from_url(
                settings.redis_url.get_secret_value(),
                socket_timeout=SOCKET_TIMEOUT_SECONDS,
                socket_connect_timeout=CONNECT_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:
            raise ClasspulseError("redis_url is not of the form redis://host:port/0.") from None
        self.cameras = Cameras(self.redis, settings.secret_key, settings.max_cameras)
        self.login_failures = LoginFailures(self.redis, settings.secret_key)
        self.leases = Leases(self.redis)
        self.history = History(self.redis)
        self.streams = Streams(self.redis, settings.stream_limit)
        self.lessons = Lessons(self.redis)
        self.rooms = Rooms(self.redis, self.lessons)
        self.tokens = Tokens(self.redis)
        self.audit = Audit(self.redis)
        self.retention = Retention(self, settings.retention_days)

    def check_format(self) -> None:
        """Mark an empty store with `FORMAT_VERSION`, and raise if it has another version."""
        stored_version = self.redis.get(keys.FORMAT)
        if stored_version is None:
            self.redis.set(keys.FORMAT, FORMAT_VERSION)
        elif (version := int(stored_version)) != FORMAT_VERSION:
            raise ClasspulseError(
                f"The stored data has format {version}; this release reads {FORMAT_VERSION}."
            )

    def mark_ready(self, ttl_seconds: int) -> None:
        self.redis.set(keys.READY, 1, ex=ttl_seconds)

    def is_ready(self) -> bool:
        """Whether a reconciler recently received reports from all its stream consumers."""
        return bool(self.redis.exists(keys.READY))

    def has_room(self, room: str) -> bool:
        """A room exists while it has a camera, a lesson or an interval."""
        return self.history.has_room(room) or self.cameras.has_camera_in(room)

    def resolve_room(self, name: str) -> str:
        """Return the stored room that `name` refers to, or else the cleaned `name`."""
        if self.has_room(name):
            return name
        camera_rooms = (record.spec.room for record in self.cameras.list_cameras())
        return _find_equivalent_name(name, {*camera_rooms, *self.history.list_rooms()})

    def resolve_camera_id(self, name: str) -> str:
        """Return the stored camera ID that `name` refers to, or else the cleaned `name`."""
        if self.cameras.has_camera(name):
            return name
        camera_ids = (record.spec.id for record in self.cameras.list_cameras())
        return _find_equivalent_name(name, camera_ids)

    def describe_cameras(self, records: list[CameraRecord]) -> list[Camera]:
        """Join each record with its current status and frame counts."""
        schedules = self.rooms.get_schedules({record.spec.room for record in records}, time.time())
        return self.cameras.join_statuses(records, schedules)

    def read_overview(
        self, is_visible: Callable[[str], bool], *, include_history_rooms: bool = False
    ) -> Overview:
        """Read the cameras and schedules of the rooms that `is_visible` accepts.

        With `include_history_rooms`, rooms that have history or lessons but no camera are included.
        """
        records = [record for record in self.cameras.list_cameras() if is_visible(record.spec.room)]
        rooms = {record.spec.room for record in records}
        if include_history_rooms:
            rooms.update(filter(is_visible, self.history.list_rooms()))
        schedules = self.rooms.get_schedules(sorted(rooms), time.time())
        return Overview(self.cameras.join_statuses(records, schedules), schedules)

    def delete_history(self, room: str, start: float = 0, end: float = math.inf) -> Deleted:
        """Delete the intervals that start in [start, end), and the ended lessons inside it."""
        latest_end = min(end, time.time())
        lesson_ids = {
            lesson.id
            for lesson in self.lessons.list_overlapping(room, start, end)
            if start <= lesson.start and lesson.end <= latest_end
        }
        self.lessons.remove_lessons(room, lesson_ids)
        interval_count = self.history.delete_intervals(room, start, end)
        return Deleted(intervals=interval_count, lessons=len(lesson_ids))

    def add_timings(self, bucket_counts: Counter[str]) -> None:
        with self.redis.pipeline(transaction=False) as pipeline:
            for field, count in bucket_counts.items():
                pipeline.hincrby(keys.TIMINGS, field, count)
            pipeline.execute()

    def get_timings(self) -> Counter[str]:
        stored: dict = self.redis.hgetall(keys.TIMINGS)
        return Counter({field.decode(): int(count) for field, count in stored.items()})

    def get_memory_usage(self) -> tuple[int, int]:
        """Return (used bytes, limit). The limit is `maxmemory`, else the host's memory, or 0."""
        memory = self.redis.info("memory")
        limit_bytes = memory.get("maxmemory") or memory.get("total_system_memory", 0)
        return memory.get("used_memory", 0), limit_bytes


def _find_equivalent_name(name: str, stored_names: Iterable[str]) -> str:
    cleaned = clean_name(name)
    matches = [stored for stored in stored_names if clean_name(stored) == cleaned]
    return cleaned if cleaned in matches else min(matches, default=cleaned)
