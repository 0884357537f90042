"""Consumes the prediction stream, and commits intervals and aggregator state to Redis."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from classpulse.actors.base import Actor, ActorReport
from classpulse.analytics.counting.aggregator import RoomAggregator
from classpulse.models.card import read_labels
from classpulse.schemas.api.intervals import STATE_LOST
from classpulse.schemas.pipeline.histograms import LATENCY
from classpulse.schemas.pipeline.messages import PredictionMessage, UndecodableError
from classpulse.schemas.settings import Settings
from classpulse.store import Store
from classpulse.store.keys import PREDICTIONS, get_shard_index
from classpulse.store.streams import MAX_ENTRIES_PER_READ, Entry, FencedError, RoomChange, Shard
from classpulse.store.unreadable_states import UnreadableStates

MAX_TRANSIT_SECONDS = 15
"""Longest time from a frame's arrival to its window's publication. An older gap is uncovered."""
IDLE_CHECK_PERIOD_SECONDS = 1

logger = logging.getLogger(__name__)


@dataclass
class _ShardState:
    """A shard's aggregators: the state in Redis, plus the current step's uncommitted changes."""

    aggregators: dict[str, RoomAggregator]
    loaded_at: float
    idle_checked_at: float = -math.inf
    backlog_seen_at: dict[str, float] = field(default_factory=dict)
    """By room: when it last received a message older than `MAX_TRANSIT_SECONDS`."""


class AggregatorActor(Actor):
    def __init__(self, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        super().__init__()
        self._settings = settings
        self._clock = clock
        self._labels = read_labels(settings)
        store = Store(settings)
        self._streams, self._unreadable_states = store.streams, UnreadableStates(store.redis)
        self._shards: list[Shard] = []
        self._cameras_by_room: dict[str, set[str]] = {}
        self._areas_by_room: dict[str, set[str]] = {}
        self._active_since: dict[str, float] = {}
        self._shard_states: dict[Shard, _ShardState] = {}

    def assign_work(
        self,
        shards: list[Shard],
        cameras_by_room: dict[str, set[str]],
        areas_by_room: dict[str, set[str]] | None = None,
    ) -> ActorReport:
        """`cameras_by_room` has the IDs of the unpaused cameras of every active room.

        `areas_by_room` has the areas of all cameras; by default, of those that have sent messages.
        """
        self._shards, self._cameras_by_room = shards, cameras_by_room
        self._areas_by_room = areas_by_room or {}
        self._active_since = {
            room: self._active_since.get(room, self._clock()) for room in cameras_by_room
        }
        return self._build_report()

    def run_step(self) -> bool:
        # The cache is restored only on success, so after any error the state is read from Redis.
        cached_states, self._shard_states = self._shard_states, {}
        committed_states, has_more = {}, False
        shards = self._shards
        nonempty_shards = self._streams.filter_nonempty(shards)
        for shard in shards:
            state = cached_states.get(shard) or self._load_shard_state(shard)
            try:
                entries = self._streams.read_entries(shard) if shard in nonempty_shards else []
                has_more = has_more or len(entries) == MAX_ENTRIES_PER_READ
                if self._consume_entries(shard, state, entries):
                    committed_states[shard] = state
            except FencedError:
                continue
        self._shard_states = committed_states
        return has_more

    def _load_shard_state(self, shard: Shard) -> _ShardState:
        aggregators = {}
        for room, stored_state in self._streams.get_room_states(shard.shard_index).items():
            aggregators[room] = self._create_aggregator(room)
            try:
                aggregators[room].restore_state(stored_state)
            except UndecodableError:
                key = self._unreadable_states.store_state(room, stored_state)
                aggregators[room].pending_flags.append(STATE_LOST)
                logger.warning("Cannot decode the state of room %r; it is kept at %r.", room, key)
        return _ShardState(aggregators, self._clock())

    def _create_aggregator(self, room: str) -> RoomAggregator:
        return RoomAggregator(room, self._labels, self._settings, withhold=True)

    def _consume_entries(self, shard: Shard, state: _ShardState, entries: list[Entry]) -> bool:
        """Return False if a message was partly applied, which invalidates `state`."""
        consumed, arrival_times, updated_rooms, late_count = [], [], set(), 0
        for entry in entries:
            try:
                message = PredictionMessage.unpack(entry.message)
                room = message.span.origin.room
                if room not in state.aggregators:
                    state.aggregators[room] = self._create_aggregator(room)
                aggregator = state.aggregators[room]
                previous_late_count = aggregator.late_message_count
                aggregator.add_message(message)
            except (ValueError, TypeError, LookupError) as error:
                logger.warning("Dead-lettering a prediction after %s", type(error).__name__)
                self._streams.dead_letter_entry(shard, entry)
                if isinstance(error, UndecodableError):
                    continue
                return False
            late_count += aggregator.late_message_count - previous_late_count
            if (now := self._clock()) - message.span.end > MAX_TRANSIT_SECONDS:
                state.backlog_seen_at[room] = now
            consumed.append(entry)
            updated_rooms.add(room)
            arrival_times.append(message.span.received)
        idle_watermark = self._compute_idle_watermark(shard, state)
        self._add_rooms_without_messages(shard, state, idle_watermark)
        changes = self._advance_watermarks(state, updated_rooms, idle_watermark)
        if consumed or changes:
            self._streams.commit_changes(shard, consumed, changes)
        self._record_latencies(consumed, arrival_times)
        if late_count:
            self._streams.count_loss(PREDICTIONS, "late", late_count)
        return True

    def _compute_idle_watermark(self, shard: Shard, state: _ShardState) -> float:
        """Return the event time before which no message can arrive, or -inf between checks.

        It trails the oldest entry of both streams. After a start or a Redis outage it is -inf for
        `MAX_TRANSIT_SECONDS`, so that the buffer actors can publish their queued windows.
        """
        now = self._clock()
        if (
            now - state.loaded_at < MAX_TRANSIT_SECONDS
            or now - state.idle_checked_at < IDLE_CHECK_PERIOD_SECONDS
        ):
            return -math.inf
        state.idle_checked_at = now
        backlogs = self._streams.get_backlog(shard.shard_index).values()
        return now - max(backlog.age_seconds for backlog in backlogs) - MAX_TRANSIT_SECONDS

    def _add_rooms_without_messages(
        self, shard: Shard, state: _ShardState, idle_watermark: float
    ) -> None:
        """An active room whose cameras have sent nothing still gets intervals, with coverage 0."""
        for room, active_since in self._active_since.items():
            if (
                active_since < idle_watermark
                and room not in state.aggregators
                and get_shard_index(room) == shard.shard_index
            ):
                state.aggregators[room] = self._create_aggregator(room)
                state.aggregators[room].advance_watermark(active_since)

    def _advance_watermarks(
        self, state: _ShardState, updated_rooms: set[str], idle_watermark: float
    ) -> list[RoomChange]:
        """Close the intervals that are complete, and return the changes to commit."""
        changes = []
        for room in list(state.aggregators if math.isfinite(idle_watermark) else updated_rooms):
            aggregator, camera_ids = state.aggregators[room], self._cameras_by_room.get(room, set())
            areas = self._areas_by_room.get(room, set())
            aggregator.configure_cameras(camera_ids, areas)
            if state.backlog_seen_at.get(room, math.inf) < idle_watermark:
                del state.backlog_seen_at[room]
            # While one camera's backlog arrives, another camera's may still be queued behind it.
            idle_time = -math.inf if room in state.backlog_seen_at else idle_watermark
            intervals = aggregator.advance_watermark(aggregator.get_watermark(idle_time))
            aggregator.configure_cameras(camera_ids, areas)
            if not camera_ids and not aggregator.has_cameras:
                state.backlog_seen_at.pop(room, None)
                del state.aggregators[room]  # no active camera, and no open interval
                changes.append(RoomChange(room, b"", intervals))
            elif intervals or room in updated_rooms:
                snapshot = aggregator.get_snapshot() if room in updated_rooms else None
                changes.append(RoomChange(room, aggregator.dump_state(), intervals, snapshot))
        return changes

    def _record_latencies(self, entries: list[Entry], arrival_times: list[float | None]) -> None:
        now = self._clock()
        for entry, arrived_at in zip(entries, arrival_times, strict=True):
            self._record_observation(LATENCY, "streams", now - int(entry.published_ms) / 1000)
            if arrived_at is not None:
                self._record_observation(LATENCY, "end_to_end", now - arrived_at)
