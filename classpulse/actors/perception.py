"""Decodes packets per camera, and runs detection and tracking on batches across cameras."""

import gc
import logging
import os
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import ray

from classpulse.actors.base import CALL_TIMEOUT_SECONDS, Actor, ActorReport, CameraLease
from classpulse.perception.runtime.weights import find_weights
from classpulse.schemas.api.cameras import CameraStatus
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.histograms import BATCH_SIZE, LATENCY
from classpulse.schemas.settings import Settings
from classpulse.video.decoding.codecs import Codec, FfmpegCodec
from classpulse.video.decoding.decoder import Decoder
from classpulse.video.frames import Frame
from classpulse.video.packets import Packet, StreamInfo

if TYPE_CHECKING:
    from classpulse.perception.camera_state import CameraState
    from classpulse.perception.stage import Perception

MAX_QUEUED_FRAMES = 3
"""Per camera: enough to absorb a short stall. A new frame evicts the oldest."""
LOAD_RETRY_SECONDS = 30
MAX_DECODE_FAILURES = 50
"""After this many consecutive undecodable packets, the camera's status reports the failure."""

# The state stays `streaming`, so that the ingest actor keeps sending packets.
_UNDECODABLE_STATUS = CameraStatus(
    state="streaming",
    reason="no frame can be decoded: the stream is damaged, or over the limit of 8K",
)

logger = logging.getLogger(__name__)


class _CameraQueue:
    """One camera's decoder, decoded frames and tracking state."""

    def __init__(self, decoder: Decoder) -> None:
        self.decoder = decoder
        self.frames: deque[tuple[Frame, float | None]] = deque(maxlen=MAX_QUEUED_FRAMES)
        """(frame, time at which its packet was received), oldest first."""
        self.state: CameraState | None = None
        self.consecutive_failures = 0


class QueuedFrame(NamedTuple):
    lease: CameraLease
    camera: _CameraQueue
    frame: Frame
    received_at: float | None


class PerceptionActor(Actor):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._perception: Perception | None = None
        self._detector_status = CameraStatus(reason="loading the detector")
        self._next_load_at = 0.0
        self._cameras: dict[CameraLease, _CameraQueue] = {}  # least recently served first
        self._decode_pool = ThreadPoolExecutor(os.cpu_count())
        self._buffer: Any = None
        self._pending_pushes: list[Any] = []

    def assign_work(self, leases: list[CameraLease], buffer: Any) -> ActorReport:
        with self._lock:
            self._buffer = buffer
            for lease in self._cameras.keys() - set(leases):
                del self._cameras[lease]
            for lease in set(leases) - self._cameras.keys():
                decoder = Decoder(self._settings.analysis_fps, self._create_codec)
                self._cameras[lease] = _CameraQueue(decoder)
            statuses = {lease: self._get_status(camera) for lease, camera in self._cameras.items()}
        return self._build_report(statuses)

    def decode_packets(self, packets: dict[CameraLease, list[Packet]]) -> None:
        """Decode the packets into the cameras' frame queues. Never blocks on the detector."""
        started_at = time.monotonic()
        list(self._decode_pool.map(self._decode_camera_packets, packets.keys(), packets.values()))
        self._record_observation(LATENCY, "decode", time.monotonic() - started_at)
        self._work_available.set()

    def dequeue_frames(self, max_count: int) -> list[QueuedFrame]:
        """Take frames round-robin, so that overload lowers every camera's frame rate equally."""
        selected: list[QueuedFrame] = []
        with self._lock:
            rotation = deque(lease for lease, camera in self._cameras.items() if camera.frames)
            while rotation and len(selected) < max_count:
                lease = rotation.popleft()
                camera = self._cameras[lease] = self._cameras.pop(lease)  # move to the end
                selected.append(QueuedFrame(lease, camera, *camera.frames.popleft()))
                if camera.frames:
                    rotation.append(lease)
        return selected

    def run_step(self) -> bool:
        if self._perception is None:
            self._load_detector()
            return False
        queued_frames = self.dequeue_frames(self._perception.batch_size)
        if not queued_frames:
            return False
        started_at, batch = time.monotonic(), []
        for _, camera, frame, _ in queued_frames:
            camera.state = camera.state or self._perception.create_camera_state()
            batch.append((camera.state, frame))
        results = zip(queued_frames, self._perception.process_batch(batch), strict=True)
        tracked_frames = [
            (queued.lease, replace(tracked, received=queued.received_at))
            for queued, tracked in results
        ]
        self._record_observation(LATENCY, "detect", time.monotonic() - started_at)
        self._record_observation(BATCH_SIZE, "detect", len(batch))
        # Wait for the previous push only, so that this one overlaps with the next batch.
        previous_pushes = self._pending_pushes
        self._pending_pushes = [self._buffer.push_frames.remote(tracked_frames)]
        ray.get(previous_pushes, timeout=CALL_TIMEOUT_SECONDS)
        return True

    def _get_status(self, camera: _CameraQueue) -> CameraStatus:
        if camera.consecutive_failures >= MAX_DECODE_FAILURES:
            return _UNDECODABLE_STATUS
        return self._detector_status

    def _create_codec(self, stream: StreamInfo) -> Codec:
        return (self._perception.open_codec if self._perception else FfmpegCodec)(stream)

    def _decode_camera_packets(self, lease: CameraLease, packets: list[Packet]) -> None:
        with self._lock:
            camera = self._cameras.get(lease)
        if camera is None:
            return
        decoder = camera.decoder
        previous_decoded, previous_damaged = decoder.decoded_count, decoder.damaged_count
        for packet in packets:
            for frame in decoder.decode(packet):
                with self._lock:
                    if len(camera.frames) == MAX_QUEUED_FRAMES:
                        self._count_frames(lease.camera_id, "dropped")
                    camera.frames.append((frame, packet.received_at))
        if decoder.decoded_count == previous_decoded:
            camera.consecutive_failures += decoder.damaged_count - previous_damaged
        else:
            camera.consecutive_failures = 0

    def _load_detector(self) -> None:
        """Retries every `LOAD_RETRY_SECONDS`, so weights installed later need no restart."""
        if not self._cameras or time.monotonic() < self._next_load_at:
            return
        try:
            find_weights(self._settings)
            # Ray sets this to 1 for an actor that reserves no CPUs; this actor may use all cores.
            os.environ.pop("OMP_NUM_THREADS", None)
            from classpulse.perception.stage import Perception

            self._perception = Perception(self._settings)
            gc.freeze()  # a full garbage collection would stall every camera
            self._detector_status = CameraStatus(state="streaming")
        except Exception as error:
            reason = str(error)
            if not isinstance(error, ClasspulseError):
                logger.exception("Cannot load the detector")
                reason = f"the detector failed to load ({type(error).__name__}): see the log"
            self._detector_status = CameraStatus(state="retrying", reason=reason)
            self._next_load_at = time.monotonic() + LOAD_RETRY_SECONDS
