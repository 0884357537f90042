"""Collects tracked frames into windows, and publishes them to the window stream."""

import time
from collections import deque

from classpulse.actors.base import Actor, ActorReport, CameraLease
from classpulse.perception.windows.buffer import MAX_GAP_SECONDS, SkeletonBuffer
from classpulse.schemas.api.cameras import CameraStatus
from classpulse.schemas.api.intervals import IMAGE_FAULT_PREFIX
from classpulse.schemas.pipeline.messages import Origin, WindowMessage
from classpulse.schemas.pipeline.skeleton import TrackedFrame
from classpulse.schemas.settings import Settings
from classpulse.store import Store
from classpulse.store.keys import WINDOWS

MAX_OUTBOX_MESSAGES = 2000
"""Queue limit during a Redis outage. Beyond it the oldest messages are dropped and counted."""
IDLE_FLUSH_SECONDS = 2 * MAX_GAP_SECONDS
"""A camera's buffer is flushed after this long without a frame."""

_STREAMING = CameraStatus(state="streaming")


def _get_frame_status(frame: TrackedFrame) -> CameraStatus:
    for flag in frame.flags:
        if flag.startswith(IMAGE_FAULT_PREFIX):
            cause = flag.removeprefix(IMAGE_FAULT_PREFIX).replace("_", " ")
            return CameraStatus(state="unusable", reason=f"the image is {cause}")
    return _STREAMING


class BufferActor(Actor):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._streams = Store(settings).streams
        self._buffers: dict[CameraLease, SkeletonBuffer] = {}
        self._last_frame_at: dict[CameraLease, float] = {}
        self._statuses: dict[CameraLease, CameraStatus] = {}
        self._outbox: deque[WindowMessage] = deque()
        self._unsent_count = 0

    def assign_work(self, origins: list[Origin]) -> ActorReport:
        assigned = {CameraLease.from_origin(origin): origin for origin in origins}
        with self._lock:
            for lease in self._buffers.keys() - assigned.keys():
                self._flush_buffer(lease)
                del self._buffers[lease]
            for lease, origin in assigned.items():
                if lease not in self._buffers:
                    self._buffers[lease] = SkeletonBuffer(origin)
                self._buffers[lease].origin = origin
            self._statuses = {lease: self._statuses.get(lease, _STREAMING) for lease in assigned}
            statuses = dict(self._statuses)
        return self._build_report(statuses)

    def push_frames(self, frames: list[tuple[CameraLease, TrackedFrame]]) -> None:
        with self._lock:
            for lease, frame in frames:
                if lease in self._buffers:
                    self._last_frame_at[lease] = time.monotonic()
                    self._count_frames(lease.camera_id, "analysed")
                    self._statuses[lease] = _get_frame_status(frame)
                    buffer = self._buffers[lease]
                    self._enqueue_messages(buffer.push_frame(frame))
                    self._enqueue_messages(buffer.flush_completed_second())

    def run_step(self) -> bool:
        with self._lock:
            for lease, last_frame_at in list(self._last_frame_at.items()):
                if time.monotonic() - last_frame_at > IDLE_FLUSH_SECONDS:
                    self._flush_buffer(lease)
            if not self._outbox:
                return False
            message, unsent_count = self._outbox[0], self._unsent_count
        if unsent_count:
            self._streams.count_loss(WINDOWS, "unsent", unsent_count)
            with self._lock:
                self._unsent_count -= unsent_count
        # A lost reply causes a resend, which the aggregator deduplicates by sequence number.
        self._streams.publish_window(message)
        with self._lock:
            if self._outbox[0] is message:
                self._outbox.popleft()
        return True

    def _flush_buffer(self, lease: CameraLease) -> None:
        self._last_frame_at.pop(lease, None)
        self._enqueue_messages(self._buffers[lease].flush_remaining())

    def _enqueue_messages(self, messages: list[WindowMessage]) -> None:
        self._outbox.extend(messages)
        while len(self._outbox) > MAX_OUTBOX_MESSAGES:
            self._outbox.popleft()
            self._unsent_count += 1
        if messages:
            self._work_available.set()
