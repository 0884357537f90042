"""The window and prediction streams, sharded by room.

An entry is deleted in the same transaction that stores its result, so a stream holds exactly the
remaining work, and each entry takes effect once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgpack
from redis import Redis

from classpulse.schemas.api.intervals import Interval, Snapshot
from classpulse.schemas.pipeline.messages import WindowMessage
from classpulse.store import keys, scripts
from classpulse.store.history import encode_interval
from classpulse.store.keys import PREDICTIONS, WINDOWS

MAX_ENTRIES_PER_READ = 64
SNAPSHOT_TTL_SECONDS = 6
DEAD_LETTER_SLOT_COUNT = 100
DEAD_LETTER_TTL_SECONDS = 240
LOSS_CAUSES = ("overflow", "trimmed", "set_aside", "unsent", "late", "unreadable_state")


class FencedError(Exception):
    """The shard's lease has a later epoch. Nothing was written."""


class Shard(NamedTuple):
    """One shard of one stream, and the epoch of the caller's lease on it."""

    stream: str
    shard_index: int
    epoch: int

    @property
    def stream_key(self) -> str:
        return keys.get_stream_key(self.stream, self.shard_index)


class Entry(NamedTuple):
    id: bytes
    message: bytes
    published_ms: bytes
    """Unix time at which the window reached Redis, in decimal digits. A prediction inherits it."""


class Backlog(NamedTuple):
    message_count: int
    age_seconds: float
    """Time since the oldest entry's window reached Redis; 0 if the stream is empty."""


@dataclass(frozen=True)
class RoomChange:
    room: str
    state: bytes
    """The serialized aggregator; empty to delete the stored state."""
    intervals: Sequence[Interval]
    snapshot: Snapshot | None = None


class Streams:
    """A method that reads or removes a shard's entries raises `FencedError` on a stale epoch."""

    def __init__(self, redis: Redis, max_stream_length: int) -> None:
        self._redis: Any = redis
        self._max_stream_length = max_stream_length
        self._publish_script = redis.register_script(scripts.PUBLISH_WINDOW)
        self._read_script = redis.register_script(scripts.READ_ENTRIES)
        self._forward_script = redis.register_script(scripts.FORWARD_PREDICTIONS)
        self._dead_letter_script = redis.register_script(scripts.DEAD_LETTER_ENTRY)
        self._commit_script = redis.register_script(scripts.COMMIT_CHANGES)
        self._backlog_script = redis.register_script(scripts.GET_BACKLOG)

    def publish_window(self, message: WindowMessage) -> bool:
        """Return False if the camera's epoch is stale, or the shard is full (a counted loss)."""
        origin = message.span.origin
        stream_key = keys.get_stream_key(WINDOWS, keys.get_shard_index(origin.room))
        channel = keys.get_skeleton_channel(origin.camera)
        return bool(
            self._publish_script(
                [keys.get_camera_lease_key(origin.camera), stream_key, keys.LOSSES],
                [origin.epoch, message.pack(), self._max_stream_length, channel],
            )
        )

    def subscribe_to_windows(self, camera_id: str) -> Any:
        """Return a pub/sub subscription to the camera's packed window messages."""
        subscription = self._redis.pubsub(ignore_subscribe_messages=True)
        subscription.subscribe(keys.get_skeleton_channel(camera_id))
        return subscription

    def filter_nonempty(self, shards: Sequence[Shard]) -> list[Shard]:
        """Return the shards that hold entries, in one round trip."""
        with self._redis.pipeline(transaction=False) as pipeline:
            for shard in shards:
                pipeline.xlen(shard.stream_key)
            lengths = pipeline.execute()
        return [shard for shard, length in zip(shards, lengths, strict=True) if length]

    def read_entries(self, shard: Shard) -> list[Entry]:
        """Return the oldest entries. They are redelivered until they are consumed.

        A read of windows is limited to the free capacity of the prediction stream.
        """
        extra_keys = [keys.LOSSES]
        if shard.stream == WINDOWS:
            extra_keys.append(keys.get_stream_key(PREDICTIONS, shard.shard_index))
        arguments = [MAX_ENTRIES_PER_READ, self._max_stream_length, f"{shard.stream}:trimmed"]
        rows = self._run_fenced_script(self._read_script, shard, extra_keys, arguments)
        return [Entry(*row) for row in rows]

    def forward_predictions(self, shard: Shard, predictions: Sequence[tuple[Entry, bytes]]) -> None:
        """Consume each window entry, and append its packed prediction to the prediction stream."""
        arguments = [
            value
            for entry, prediction in predictions
            for value in (entry.id, prediction, entry.published_ms)
        ]
        target_key = keys.get_stream_key(PREDICTIONS, shard.shard_index)
        self._run_fenced_script(self._forward_script, shard, [target_key], arguments)

    def dead_letter_entry(self, shard: Shard, entry: Entry) -> None:
        """Consume an invalid entry, count the loss, and keep it for `DEAD_LETTER_TTL_SECONDS`."""
        arguments = [
            entry.id,
            entry.message,
            f"{shard.stream}:set_aside",
            f"{keys.DEAD_LETTER_PREFIX}{shard.stream}:",
            DEAD_LETTER_SLOT_COUNT,
            DEAD_LETTER_TTL_SECONDS,
        ]
        self._run_fenced_script(self._dead_letter_script, shard, [keys.LOSSES], arguments)

    def commit_changes(
        self, shard: Shard, consumed: Sequence[Entry], changes: Sequence[RoomChange]
    ) -> None:
        """Atomically acknowledge the `consumed` predictions and store the resulting `changes`."""
        extra_keys = [keys.get_room_states_key(shard.shard_index), keys.ROOMS]
        rows = []
        for change in changes:
            extra_keys += [keys.get_history_key(change.room), keys.get_snapshot_key(change.room)]
            extra_keys.append(keys.get_removal_key(change.room))
            intervals = [(item.start, encode_interval(item)) for item in change.intervals]
            snapshot = change.snapshot.model_dump_json() if change.snapshot else ""
            rows.append((change.room, change.state, intervals, snapshot))
        values = (SNAPSHOT_TTL_SECONDS, [entry.id for entry in consumed], rows)
        # Redis's cmsgpack does not support msgpack's binary type.
        payload = b"".join(msgpack.packb(value, use_bin_type=False) for value in values)
        self._run_fenced_script(self._commit_script, shard, extra_keys, [payload])

    def get_room_states(self, shard_index: int) -> dict[str, bytes]:
        """Return the serialized aggregator of each room in the shard."""
        stored = self._redis.hgetall(keys.get_room_states_key(shard_index))
        return {room.decode(): state for room, state in stored.items()}

    def get_backlog(self, shard_index: int) -> dict[str, Backlog]:
        """Return the shard's backlog by stream name, read atomically."""
        streams = (WINDOWS, PREDICTIONS)
        stream_keys = [keys.get_stream_key(stream, shard_index) for stream in streams]
        now_ms, *replies = self._backlog_script(stream_keys)
        return {
            stream: Backlog(length, max(0, now_ms - oldest_ms) / 1000)
            for stream, (length, oldest_ms) in zip(streams, replies, strict=True)
        }

    def list_backlogs(self) -> list[dict[str, Backlog]]:
        return [self.get_backlog(shard_index) for shard_index in range(keys.SHARD_COUNT)]

    def count_loss(self, stream: str, cause: str, message_count: int) -> None:
        self._redis.hincrby(keys.LOSSES, f"{stream}:{cause}", message_count)

    def get_loss_counts(self) -> dict[tuple[str, str], int]:
        """Return the number of messages that never took effect, by (stream, cause)."""
        counts = self._redis.hgetall(keys.LOSSES)
        return {
            (stream, cause): int(counts.get(f"{stream}:{cause}".encode(), 0))
            for stream in (WINDOWS, PREDICTIONS)
            for cause in LOSS_CAUSES
        }

    def _run_fenced_script(
        self, script: Any, shard: Shard, extra_keys: list[str], arguments: list
    ) -> Any:
        """Prepend the shard's lease and stream to the keys, and its epoch to the arguments."""
        lease_key = keys.get_shard_lease_key(shard.stream, shard.shard_index)
        reply = script([lease_key, shard.stream_key, *extra_keys], [shard.epoch, *arguments])
        if reply is None or reply is False:
            raise FencedError
        return reply
