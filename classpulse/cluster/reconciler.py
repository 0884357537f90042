"""The control loop that makes the running actors match the desired state in Redis."""

import time
import uuid
from dataclasses import dataclass, replace
from typing import NamedTuple

from ray.serve.handle import DeploymentHandle

from classpulse.actors.aggregator import AggregatorActor
from classpulse.actors.base import ActorReport
from classpulse.actors.ingest import Feed
from classpulse.actors.relay import RelayActor
from classpulse.cluster.actor_slot import ActorSlot
from classpulse.cluster.placement import (
    choose_placement,
    get_group_capacity,
    get_live_nodes,
    should_use_gpu,
)
from classpulse.cluster.worker_group import WorkerGroup
from classpulse.schemas.api.cameras import CameraStatus, FrameCounts
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.messages import Origin
from classpulse.schemas.settings import Settings
from classpulse.store import Store
from classpulse.store.cameras import CameraRecord
from classpulse.store.keys import PREDICTIONS, SHARD_COUNT, WINDOWS
from classpulse.store.logins import LOCKOUT_REASON_PREFIX
from classpulse.store.rooms import RoomSchedule
from classpulse.store.streams import Shard

READY_TTL_SECONDS = 10
GROUP_IDLE_TIMEOUT_SECONDS = 1200
"""A worker group without cameras is closed after this, which exceeds a break between lessons."""


@dataclass
class _StreamConsumer:
    """A relay or aggregator actor, and the shards assigned to it."""

    stream: str
    slot: ActorSlot
    epochs: dict[int, int | None]
    """By shard index; None where the lease is not held."""


class _LeasedCamera(NamedTuple):
    epoch: int
    record: CameraRecord


class Reconciler:
    """Holds the leases on behalf of its actors. The work of a lost actor gets new epochs."""

    def __init__(self, settings: Settings, store: Store, classifier: DeploymentHandle) -> None:
        self._settings = settings
        self._store = store
        self._owner_id = uuid.uuid4().hex
        self._groups: list[WorkerGroup] = []
        self._leased_cameras: dict[str, _LeasedCamera] = {}
        self._totals = ActorReport()  # counts not yet written to Redis
        actor_count = settings.stream_actors
        self._consumers = [
            _StreamConsumer(stream, slot, dict.fromkeys(range(index, SHARD_COUNT, actor_count)))
            for index in range(actor_count)
            for stream, slot in (
                (WINDOWS, ActorSlot(RelayActor, settings, classifier)),
                (PREDICTIONS, ActorSlot(AggregatorActor, settings)),
            )
        ]
        self.draining = False
        """If True, the cameras are released while the streams are still consumed."""

    def reconcile_once(self) -> None:
        """Raises `RedisError` during an outage; the actors then keep their last assignment."""
        self._collect_reports()
        store = self._store
        records = store.cameras.list_cameras()
        unpaused = [record for record in records if not record.spec.paused]
        schedules = store.rooms.get_schedules(
            {record.spec.room for record in unpaused}, time.time()
        )
        active = [record for record in unpaused if not schedules[record.spec.room].is_idle]
        self._assign_shards(active, records)
        self._renew_camera_leases([] if self.draining else active)
        self._write_reports(self._assign_cameras(schedules))
        if all(consumer.slot.report for consumer in self._consumers):
            store.mark_ready(READY_TTL_SECONDS)
        store.retention.delete_expired_if_due()
        store.retention.rewrite_aof_if_due()

    def close(self) -> None:
        """Kill the actors, and release the leases so that the next owner need not wait."""
        for group in self._groups:
            group.close()
        for consumer in self._consumers:
            consumer.slot.kill_actor()
        self._release_cameras(set(self._leased_cameras))
        for consumer in self._consumers:
            self._store.leases.claim_shards(
                self._owner_id, consumer.stream, consumer.epochs, seconds=0
            )

    def _collect_reports(self) -> None:
        """Also closes idle or orphaned groups, and discards the epochs of lost actors."""
        valid_node_ids = {None, *get_live_nodes()}
        for group in list(self._groups):
            interrupted_ids = group.collect_reports(self._totals)
            is_idle = time.monotonic() - group.last_used_at > GROUP_IDLE_TIMEOUT_SECONDS
            if is_idle or group.placement.node_id not in valid_node_ids:
                self._close_group(group)
                interrupted_ids = group.camera_ids
            for camera_id in interrupted_ids:
                self._leased_cameras.pop(camera_id, None)
        for consumer in self._consumers:
            if not consumer.slot.collect_report(self._totals):
                consumer.epochs = dict.fromkeys(consumer.epochs)

    def _assign_shards(self, active: list[CameraRecord], records: list[CameraRecord]) -> None:
        cameras_by_room: dict[str, set[str]] = {}
        areas_by_room: dict[str, set[str]] = {}
        for record in records:
            areas_by_room.setdefault(record.spec.room, set()).add(record.spec.area)
        for record in active:
            cameras_by_room.setdefault(record.spec.room, set()).add(record.spec.id)
        leases = self._store.leases
        for consumer in self._consumers:
            granted = leases.claim_shards(self._owner_id, consumer.stream, consumer.epochs)
            consumer.epochs = {index: granted.get(index) for index in consumer.epochs}
            shards = [Shard(consumer.stream, index, epoch) for index, epoch in granted.items()]
            if consumer.stream == PREDICTIONS:
                consumer.slot.assign_work(shards, cameras_by_room, areas_by_room)
            else:
                consumer.slot.assign_work(shards)

    def _renew_camera_leases(self, records: list[CameraRecord]) -> None:
        """Claim the leases of `records`, and release all others."""
        desired = {record.spec.id: record for record in records}
        self._release_cameras(self._leased_cameras.keys() - desired.keys())
        epochs = {record.spec.id: self._get_reusable_epoch(record) for record in records}
        granted = self._store.leases.claim_cameras(self._owner_id, epochs)
        self._leased_cameras = {
            camera_id: _LeasedCamera(epoch, desired[camera_id])
            for camera_id, epoch in granted.items()
        }

    def _get_reusable_epoch(self, record: CameraRecord) -> int | None:
        """A change of source or room needs a new epoch. A change of zones keeps the tracks."""
        if record.spec.id not in self._leased_cameras:
            return None
        epoch, previous = self._leased_cameras[record.spec.id]
        is_unchanged = (previous.sealed, previous.spec.room) == (record.sealed, record.spec.room)
        return epoch if is_unchanged else None

    def _release_cameras(self, camera_ids: set[str]) -> None:
        epochs = {camera_id: self._leased_cameras[camera_id].epoch for camera_id in camera_ids}
        self._store.leases.claim_cameras(self._owner_id, epochs, seconds=0)

    def _assign_cameras(self, schedules: dict[str, RoomSchedule]) -> dict[str, CameraStatus]:
        """Send each leased camera to its worker group, and return the statuses by camera ID."""
        feeds, statuses = {}, {}
        for camera_id, (epoch, record) in self._leased_cameras.items():
            spec = record.spec
            origin = Origin(camera=camera_id, room=spec.room, epoch=epoch, view=spec.view)
            options = schedules[spec.room].options
            origin.teacher = options.teacher
            origin.adaptation = spec.adaptation or options.adaptation
            try:
                source = self._store.cameras.decrypt_source(record)
                origin.is_looped_file = source.kind == "file"
                feeds[camera_id] = Feed(origin, source)
            except ClasspulseError as error:
                statuses[camera_id] = CameraStatus(state="retrying", reason=str(error))
        logins = self._store.login_failures
        lockout_ends = logins.get_lockout_ends([feed.source for feed in feeds.values()])
        for camera_id, locked_until in zip(feeds, lockout_ends, strict=True):
            feeds[camera_id] = replace(feeds[camera_id], locked_until=locked_until)
        self._pin_cameras(set(feeds))
        for group in self._groups:
            group_feeds = [feeds[camera_id] for camera_id in sorted(group.camera_ids)]
            group.assign_feeds(group_feeds)
            statuses |= {feed.origin.camera: group.get_status(feed) for feed in group_feeds}
        logins.start_lockouts(
            [
                feed.source
                for camera_id, feed in feeds.items()
                if (statuses[camera_id].reason or "").startswith(LOCKOUT_REASON_PREFIX)
            ]
        )
        return statuses

    def _write_reports(self, statuses: dict[str, CameraStatus]) -> None:
        """Write the statuses and the accumulated counts to Redis, and reset the counts."""
        frame_counts = self._totals.frame_counts
        self._store.cameras.write_statuses(
            (
                camera_id,
                self._leased_cameras[camera_id].epoch,
                status,
                {outcome: frame_counts[camera_id, outcome] for outcome in FrameCounts.model_fields},
            )
            for camera_id, status in statuses.items()
        )
        frame_counts.clear()
        self._store.add_timings(self._totals.timings)
        self._totals.timings.clear()

    def _pin_cameras(self, camera_ids: set[str]) -> None:
        """Pin each new camera to the least loaded group, creating groups as needed."""
        for group in self._groups:
            group.camera_ids &= camera_ids
        self._close_redundant_pending_group()
        unpinned_ids = camera_ids.difference(*(group.camera_ids for group in self._groups))
        for camera_id in sorted(unpinned_ids):
            loads = [(group.placement, len(group.camera_ids)) for group in self._groups]
            if placement := choose_placement(self._settings, loads, should_use_gpu(self._settings)):
                self._groups.append(WorkerGroup(self._settings, placement))
            min(self._groups, key=lambda group: len(group.camera_ids)).camera_ids.add(camera_id)

    def _close_redundant_pending_group(self) -> None:
        """Close a group that waits for a node if the running groups have capacity for its cameras.

        At most one is closed, because its cameras must be pinned before capacity is recomputed.
        """
        running_groups = [group for group in self._groups if not group.is_pending]
        for pending in [group for group in self._groups if group.is_pending]:
            capacity = get_group_capacity(self._settings, bool(pending.placement.gpus))
            free_capacity = sum(
                max(0, capacity - len(group.camera_ids)) for group in running_groups
            )
            if len(pending.camera_ids) <= free_capacity:
                self._close_group(pending)
                return

    def _close_group(self, group: WorkerGroup) -> None:
        group.close()
        self._groups.remove(group)
