"""Closed intervals. The aggregator writes new ones through `Streams.commit_changes`."""

import math
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

from redis import Redis

from classpulse.schemas.api.intervals import Interval
from classpulse.store import keys

FIRST_PAGE_SIZE = 250
MAX_PAGE_SIZE = 2000

_INSERT_IF_MISSING = """
local history, rooms = unpack(KEYS)
local start, interval, room = unpack(ARGV)
if redis.call('ZCOUNT', history, start, start) > 0 then return 0 end
redis.call('SADD', rooms, room)
return redis.call('ZADD', history, start, interval)
"""
_UNLIST_ROOM_IF_EMPTY = """
local rooms, history, lessons = unpack(KEYS)
if redis.call('EXISTS', history, lessons) == 0 then redis.call('SREM', rooms, ARGV[1]) end
"""


def encode_interval(interval: Interval) -> bytes:
    """Compressed, because Redis keeps all history in memory."""
    return zlib.compress(interval.model_dump_json().encode())


def _decode_interval(stored: bytes) -> Interval:
    return Interval.model_validate_json(zlib.decompress(stored))


class History:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._insert_script = redis.register_script(_INSERT_IF_MISSING)
        self._unlist_script = redis.register_script(_UNLIST_ROOM_IF_EMPTY)

    def list_rooms(self) -> set[str]:
        """Return the rooms that have intervals or lessons."""
        return {room.decode() for room in self._redis.smembers(keys.ROOMS)}

    def has_room(self, room: str) -> bool:
        return bool(self._redis.sismember(keys.ROOMS, room))

    def read_intervals(
        self, room: str, limit: int, start: float = -math.inf, end: float = math.inf
    ) -> list[Interval]:
        """Return the oldest `limit` intervals that start in [start, end)."""
        stored = self._redis.zrangebyscore(keys.get_history_key(room), start, f"({end}", 0, limit)
        return [_decode_interval(interval) for interval in stored]

    def scan_intervals(
        self, room: str, start: float = -math.inf, end: float = math.inf
    ) -> Iterator[Interval]:
        """Yield all intervals that start in [start, end), read in pages of doubling size."""
        page_size = FIRST_PAGE_SIZE
        while page := self.read_intervals(room, page_size, start, end):
            start = math.nextafter(page[-1].start, math.inf)
            page_size = min(2 * page_size, MAX_PAGE_SIZE)
            yield from page

    def sample_intervals(self, room: str, count: int, start: float, end: float) -> list[Interval]:
        """Return up to `count` evenly spaced intervals of [start, end), the first and last too."""
        key = keys.get_history_key(room)
        first_rank = self._redis.zcount(key, "-inf", f"({start}")
        total = self._redis.zcount(key, start, f"({end}")
        count = min(count, total)
        with self._redis.pipeline(transaction=False) as pipeline:
            for index in range(count):
                rank = first_rank + index * (total - 1) // max(1, count - 1)
                pipeline.zrange(key, rank, rank)
            return [_decode_interval(reply[0]) for reply in pipeline.execute() if reply]

    def get_last_before(self, room: str, timestamp: float) -> Interval | None:
        """Return the last interval that starts before `timestamp`."""
        key = keys.get_history_key(room)
        stored = self._redis.zrevrangebyscore(key, f"({timestamp}", "-inf", 0, 1)
        return _decode_interval(stored[0]) if stored else None

    def get_latest_intervals(self, rooms: list[str]) -> list[Interval | None]:
        """Return the newest interval of each room, in the order of `rooms`."""
        with self._redis.pipeline(transaction=False) as pipeline:
            for room in rooms:
                pipeline.zrange(keys.get_history_key(room), -1, -1)
            return [_decode_interval(reply[0]) if reply else None for reply in pipeline.execute()]

    def insert_missing(self, intervals: Sequence[Interval]) -> int:
        """Insert each interval unless its room has one with that start. Return the number added."""
        with self._redis.pipeline(transaction=False) as pipeline:
            for interval in intervals:
                script_keys = [keys.get_history_key(interval.room), keys.ROOMS]
                arguments: list[Any] = [interval.start, encode_interval(interval), interval.room]
                self._insert_script(script_keys, arguments, pipeline)
            return sum(pipeline.execute())

    def delete_intervals(self, room: str, start: float, end: float) -> int:
        """Delete the intervals that start in [start, end), and return their number.

        A room left with no intervals and no lessons is removed from `list_rooms`.
        """
        history_key = keys.get_history_key(room)
        deleted_count = self._redis.zremrangebyscore(history_key, start, f"({end}")
        self._unlist_script([keys.ROOMS, history_key, keys.get_lessons_key(room)], [room])
        return deleted_count
