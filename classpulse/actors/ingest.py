"""Reads cameras and forwards their compressed packets to the perception actor.

A simulated camera produces tracked frames, which go directly to the buffer actor.
"""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ray

from classpulse.actors.base import CALL_TIMEOUT_SECONDS, Actor, ActorReport, CameraLease
from classpulse.schemas.api.cameras import CameraStatus, Source
from classpulse.schemas.api.certificates import FirstPin
from classpulse.schemas.pipeline.messages import Origin
from classpulse.schemas.pipeline.skeleton import TrackedFrame
from classpulse.schemas.settings import Settings
from classpulse.training.simulator import Classroom
from classpulse.video.live.reader import LiveSource
from classpulse.video.live.urls import CameraUrl
from classpulse.video.packets import Packet

MAX_BUFFER_SECONDS = 3
"""Packets that have been queued for longer are dropped rather than analysed late."""
MAX_SIMULATION_LAG_SECONDS = 10
"""A simulation that lags more, as after a system suspend, restarts rather than catching up."""


@dataclass(frozen=True)
class Feed:
    """A leased camera and its decrypted source."""

    origin: Origin
    source: Source
    locked_until: float = 0
    """Unix time at which a login lockout that any process started ends."""

    @property
    def lease(self) -> CameraLease:
        return CameraLease.from_origin(self.origin)

    @property
    def is_simulated(self) -> bool:
        return self.source.kind == "simulated"


class _CameraConnection:
    def __init__(self, source: Source, locked_until: float) -> None:
        self.source = source
        url = CameraUrl(source.address, source.username, source.password)
        self.reader = LiveSource(
            Path(source.address) if source.kind == "file" else url,
            options=source.video_options,
            certificate_pin=source.certificate_pin,
            locked_until=locked_until,
            max_buffer_seconds=MAX_BUFFER_SECONDS,
        ).start()
        self._last_counts = (0, 0)

    def take_packet_counts(self) -> tuple[int, int]:
        """Return the numbers of packets (received, dropped) since the previous call."""
        last_received, last_dropped = self._last_counts
        received, dropped = self.reader.received_count, self.reader.dropped_count
        self._last_counts = (received, dropped)
        return received - last_received, dropped - last_dropped

    def get_status(self) -> CameraStatus:
        reader = self.reader
        status = CameraStatus.model_validate({"state": reader.state, "reason": reader.reason})
        if reader.pin.value and not self.source.certificate_pin:
            status.first_pin = FirstPin(self.source.address, reader.pin.value)
        return status

    def update_source(self, source: Source) -> bool:
        """Return whether the connection can continue: at most its first pin has been stored."""
        if source == self.source.model_copy(update={"certificate_pin": self.reader.pin.value}):
            self.source = source
        return source == self.source


class _SimulatedCamera:
    """Plays the simulator in real time."""

    def __init__(self, source: Source, fps: float) -> None:
        self._classroom = Classroom(source.seed, source.students, fps=fps)
        self._scene = -1
        self._next_frame: TrackedFrame
        self._start_scene()

    def take_due_frames(self) -> list[TrackedFrame]:
        """Return the frames whose timestamps have passed since the previous call."""
        if time.time() - self._next_frame.t > MAX_SIMULATION_LAG_SECONDS:
            self._start_scene()
        frames = []
        while self._next_frame.t <= time.time():
            # Each scene numbers its tracks from 0, and a track ID must not be reused.
            track_ids = self._next_frame.tracks + (self._scene << 32)
            frames.append(replace(self._next_frame, scene=self._scene, tracks=track_ids))
            self._next_frame = next(self._frames)
        return frames

    def _start_scene(self) -> None:
        self._scene += 1
        self._frames = self._classroom.frames(start=time.time())
        self._next_frame = next(self._frames)


class IngestActor(Actor):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._fps = settings.analysis_fps
        self._connections: dict[str, _CameraConnection] = {}
        self._simulations: dict[CameraLease, _SimulatedCamera] = {}
        self._ready_leases: dict[str, CameraLease] = {}
        self._lockouts: dict[str, float] = {}  # source as JSON -> end of its login lockout
        self._perception: Any = None
        self._buffer: Any = None

    def assign_work(
        self, feeds: list[Feed], ready_camera_ids: set[str], perception: Any, buffer: Any
    ) -> ActorReport:
        """Start the feeds in `ready_camera_ids`, whose downstream actors can accept data.

        A connection survives a change of epoch, and a login lockout survives a pause.
        """
        assigned = {feed.origin.camera: feed for feed in feeds}
        with self._lock:
            self._perception, self._buffer = perception, buffer
            self._ready_leases = {
                camera_id: assigned[camera_id].lease for camera_id in ready_camera_ids
            }
            self._close_stale_connections(assigned)
            simulations, statuses = {}, {}
            for camera_id, lease in self._ready_leases.items():
                source = assigned[camera_id].source
                if assigned[camera_id].is_simulated:
                    simulation = self._simulations.get(lease)
                    simulations[lease] = simulation or _SimulatedCamera(source, self._fps)
                    statuses[lease] = CameraStatus(state="streaming")
                    continue
                if camera_id not in self._connections:
                    locked_until = max(
                        assigned[camera_id].locked_until,
                        self._lockouts.get(source.model_dump_json(), 0),
                    )
                    self._connections[camera_id] = _CameraConnection(source, locked_until)
                statuses[lease] = self._connections[camera_id].get_status()
            self._simulations = simulations
        return self._build_report(statuses)

    def run_step(self) -> bool:
        """Blocks on the next stage, so backpressure fills the readers' bounded buffers."""
        with self._lock:
            simulations, perception, buffer = self._simulations, self._perception, self._buffer
            packets = self._drain_connections()
        calls = [perception.decode_packets.remote(packets)] if packets else []
        frames = [
            (lease, frame)
            for lease, simulation in simulations.items()
            for frame in simulation.take_due_frames()
        ]
        for lease, _ in frames:
            self._count_frames(lease.camera_id, "received")
        if frames:
            calls.append(buffer.push_frames.remote(frames))
        ray.get(calls, timeout=CALL_TIMEOUT_SECONDS)
        return False

    def _close_stale_connections(self, assigned: dict[str, Feed]) -> None:
        self._lockouts = {key: end for key, end in self._lockouts.items() if end > time.time()}
        for camera_id, connection in list(self._connections.items()):
            if camera_id not in assigned or not connection.update_source(
                assigned[camera_id].source
            ):
                self._connections.pop(camera_id).reader.stop()
                self._lockouts[connection.source.model_dump_json()] = connection.reader.locked_until

    def _drain_connections(self) -> dict[CameraLease, list[Packet]]:
        """Packets of a camera that is not ready are discarded and counted as skipped."""
        packets_by_lease = {}
        for camera_id, connection in self._connections.items():
            packets = connection.reader.drain_packets()
            received_count, skipped_count = connection.take_packet_counts()
            if camera_id not in self._ready_leases:
                skipped_count += len(packets)
            elif packets:
                packets_by_lease[self._ready_leases[camera_id]] = packets
            self._count_frames(camera_id, "received", received_count)
            self._count_frames(camera_id, "skipped", skipped_count)
        return packets_by_lease
