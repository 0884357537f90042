"""A background thread that reads a camera, or a looped file, and reconnects after failures."""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Literal, Self

from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.video_options import VideoOptions
from classpulse.video.files import VideoFile
from classpulse.video.live.connections import read_camera_packets
from classpulse.video.live.packet_buffer import PacketBuffer
from classpulse.video.live.retries import MAX_LOGIN_FAILURES, Backoff, ConnectionPolicy
from classpulse.video.live.sockets import CertificatePin, LoginRefusedError
from classpulse.video.live.urls import CameraUrl
from classpulse.video.packets import Packet
from classpulse.video.timestamps import MAX_LAG_SECONDS, REORDER_MARGIN_FRAMES

type SourceState = Literal["connecting", "streaming", "retrying", "stopped"]

_MIN_LOOP_SECONDS = 1 / 30


class LiveSource:
    """Connects, reconnects and buffers packets until the consumer calls `drain_packets`.

    No method blocks or raises, and the reader thread never waits for the consumer. If `url` is a
    Path, the file is looped in real time. `locked_until` continues the lockout of an earlier source
    with the same credentials; omit it when the credentials have changed.
    """

    def __init__(
        self,
        url: CameraUrl | Path,
        *,
        options: VideoOptions | None = None,
        certificate_pin: str | None = None,
        clock: Callable[[], float] = time.time,
        policy: ConnectionPolicy | None = None,
        locked_until: float = 0.0,
        max_buffer_bytes: int = 32 << 20,
        max_buffer_seconds: float = 10.0,
    ) -> None:
        self.received_count = 0
        """Packets read so far, including dropped ones."""
        self.failure_count = 0
        """Connections that failed or ended."""
        self.locked_until = locked_until
        """Time on `clock` at which the lockout after refused logins ends."""
        self.pin = CertificatePin(certificate_pin)
        """Set by the first TLS connection if `certificate_pin` is None."""
        self._options = options
        self._url, self._clock, self._policy = url, clock, policy or ConnectionPolicy()
        self._status: tuple[SourceState, str | None] = ("connecting", None)
        self._buffer = PacketBuffer(max_buffer_bytes, max_buffer_seconds)
        self._stopped = threading.Event()
        self._thread = threading.Thread(
            target=self._read_until_stopped, name="live-source", daemon=True
        )

    @property
    def state(self) -> SourceState:
        """`streaming` while packets arrive, even before the first keyframe."""
        return "stopped" if self._stopped.is_set() else self._status[0]

    @property
    def reason(self) -> str | None:
        """The cause of the state `retrying`. Never contains the URL."""
        return self._status[1]

    @property
    def dropped_count(self) -> int:
        """Packets dropped because the buffer overflowed."""
        return self._buffer.dropped_count

    def start(self) -> Self:
        self._thread.start()
        return self

    def drain_packets(self) -> list[Packet]:
        """Return the packets received since the last call. After a drop, a keyframe is first."""
        return [] if self._stopped.is_set() else self._buffer.drain_packets()

    def stop(self) -> None:
        """Stop without blocking. The connection closes at the next packet or timeout."""
        self._stopped.set()

    def _read_until_stopped(self) -> None:
        delay = max(self.locked_until - self._clock(), 0)
        backoff = Backoff(self._policy, MAX_LOGIN_FAILURES if delay else 0)
        if delay:
            self._start_lockout(delay)
        while not self._stopped.wait(delay):
            try:
                self._read_connection(backoff)
            except Exception as error:
                login_refused = isinstance(error, LoginRefusedError)
                delay = backoff.record_failure(login_refused=login_refused)
                if login_refused and backoff.is_locked_out:
                    self._start_lockout(delay)
                else:
                    # Only ClasspulseError messages are guaranteed not to contain the password.
                    is_safe = isinstance(error, ClasspulseError)
                    self._status = ("retrying", str(error) if is_safe else type(error).__name__)
                self.failure_count += 1

    def _start_lockout(self, seconds: float) -> None:
        self.locked_until = self._clock() + seconds
        self._status = (
            "retrying",
            "the camera refused the user name or password twice; no new try for "
            f"{self._policy.lockout_duration / 60:g} minutes, or until they are changed",
        )

    def _read_connection(self, backoff: Backoff) -> None:
        if isinstance(self._url, Path):
            packets = self._loop_file(self._url)
        else:
            packets = read_camera_packets(
                self._url, self.failure_count, self._clock, self._policy, self._options, self.pin
            )
        with closing(packets):
            for packet in packets:
                if self._stopped.is_set():
                    return
                backoff.record_success()
                self._buffer.add_packet(replace(packet, received_at=self._clock()))
                self.received_count += 1
                self._status = ("streaming", None)

    def _loop_file(self, path: Path) -> Generator[Packet]:
        video = VideoFile(path, self._options)
        loop_start = self._clock()
        for loop_index in count():
            for packet in video.read_packets():
                delay = loop_start + packet.t - self._clock()
                max_lag = MAX_LAG_SECONDS + REORDER_MARGIN_FRAMES * packet.duration
                if delay < -max_lag and packet.t >= 0:
                    loop_start -= delay  # the host was suspended: resume from the current time
                if self._stopped.wait(max(delay, 0)):
                    return
                stream = replace(packet.stream, connection_index=loop_index)
                yield replace(packet, t=loop_start + packet.t, stream=stream)
            loop_start += max(video.end_time, _MIN_LOOP_SECONDS)
