"""A worker group: the ingest, perception and buffer actors that a camera is pinned to."""

import time

from classpulse.actors.base import ActorReport
from classpulse.actors.buffer import BufferActor
from classpulse.actors.ingest import Feed, IngestActor
from classpulse.actors.perception import PerceptionActor
from classpulse.cluster.actor_slot import ActorSlot
from classpulse.cluster.placement import Placement
from classpulse.schemas.api.cameras import CameraStatus
from classpulse.schemas.settings import Settings

_PENDING_STATUS = CameraStatus(reason="starting, or waiting for a node that has reserve_cpus free")


class WorkerGroup:
    """The three actors share a node, so that video crosses the network only once."""

    def __init__(self, settings: Settings, placement: Placement) -> None:
        self.camera_ids: set[str] = set()
        self.placement = placement
        self.last_used_at = time.monotonic()
        self._ingest = ActorSlot(IngestActor, settings, **placement.build_actor_options())
        self._perception = ActorSlot(
            PerceptionActor, settings, **placement.build_actor_options(with_resources=True)
        )
        self._buffer = ActorSlot(BufferActor, settings, **placement.build_actor_options())
        self._feeds: list[Feed] = []

    @property
    def is_pending(self) -> bool:
        """Whether the group has a reservation in which no actor has started yet."""
        return self._buffer.report is None and self.placement.node_id is None

    def collect_reports(self, totals: ActorReport) -> set[str]:
        """Add the actors' counts to `totals`, and return the cameras that need a new epoch.

        Those are the cameras whose tracks or sequence numbers were lost with an actor.
        """
        ingest_alive = self._ingest.collect_report(totals)
        buffer_alive = self._buffer.collect_report(totals)
        perception_alive = self._perception.collect_report(totals)
        return {
            feed.origin.camera
            for feed in self._feeds
            if not (ingest_alive and buffer_alive and (perception_alive or feed.is_simulated))
        }

    def assign_feeds(self, feeds: list[Feed]) -> None:
        """The perception actor starts only once a feed has video."""
        self._feeds = feeds
        if feeds:
            self.last_used_at = time.monotonic()
        self._buffer.assign_work([feed.origin for feed in feeds])
        video_leases = [feed.lease for feed in feeds if not feed.is_simulated]
        if video_leases or self._perception.actor is not None:
            self._perception.assign_work(video_leases, self._buffer.actor)
        ready_ids = {
            feed.origin.camera
            for feed in feeds
            if self._get_downstream_status(feed).state == "streaming"
        }
        self._ingest.assign_work(feeds, ready_ids, self._perception.actor, self._buffer.actor)

    def get_status(self, feed: Feed) -> CameraStatus:
        """Combine the three actors' statuses of `feed`."""
        downstream_status = self._get_downstream_status(feed)
        if downstream_status.state != "streaming":
            return downstream_status
        ingest_status = _get_reported_status(self._ingest, feed)
        if ingest_status.state == "streaming" and downstream_status.reason:
            return CameraStatus(state="retrying", reason=downstream_status.reason)
        if ingest_status.state == "streaming":
            return _get_reported_status(self._buffer, feed)  # `unusable` for a faulty image
        return ingest_status

    def close(self) -> None:
        for slot in (self._ingest, self._perception, self._buffer):
            slot.kill_actor()
        self.placement.release_reservation()

    def _get_downstream_status(self, feed: Feed) -> CameraStatus:
        if self.is_pending:
            return _PENDING_STATUS
        buffer_status = _get_reported_status(self._buffer, feed)
        if buffer_status.state in ("streaming", "unusable") and not feed.is_simulated:
            return _get_reported_status(self._perception, feed)
        return buffer_status


def _get_reported_status(slot: ActorSlot, feed: Feed) -> CameraStatus:
    statuses = slot.report.statuses if slot.report else {}
    return statuses.get(feed.lease, CameraStatus())
