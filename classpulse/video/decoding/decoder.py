"""Decoding of packets, and sampling of the frames at the analysis rate."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from classpulse.video.decoding.codecs import (
    Codec,
    CodecFactory,
    CodecOutput,
    DamagedPacketError,
    FfmpegCodec,
)
from classpulse.video.frames import Frame
from classpulse.video.packets import Packet, StreamInfo
from classpulse.video.timestamps import MAX_REORDER_FRAMES

_MAX_TOLERANCE_SECONDS = 0.02
"""A frame may be early by this, or by a tenth of the period if that is less, and be sampled."""
_MAX_LAG_PERIODS = 2
"""A frame that is later than this follows a gap, and restarts the sampling schedule."""
_MAX_REPEAT_DURATIONS = 1.5
"""A file's frame is repeated for at most this many frame durations."""


class Decoder:
    """Decodes every packet of one source, and samples `fps` frames per second by timestamp.

    Frame times strictly increase for any packet timestamps. Frames of a file whose rate is below
    `fps` are repeated; gaps are not filled.
    """

    def __init__(self, fps: float, create_codec: CodecFactory = FfmpegCodec) -> None:
        self.decoded_count = 0
        """Frames decoded so far, including those that were not sampled."""
        self.damaged_count = 0
        """Packets that could not be decoded completely."""
        self._period = 1 / fps
        self._tolerance = min(self._period / 10, _MAX_TOLERANCE_SECONDS)
        self._next_sample_time = -math.inf
        self._frame_duration = 0.0
        self._latest_output: tuple[float, CodecOutput] | None = None
        self._stream: StreamInfo | None = None
        self._create_codec = create_codec
        self._codec: Codec | None = None
        self._pending_times: deque[float] = deque(maxlen=MAX_REORDER_FRAMES + 1)
        """Times of the packets inside the codec, if the stream `has_decode_order_times`."""

    def decode(self, packet: Packet) -> list[Frame]:
        """Return the frames sampled after `packet`, usually 0 or 1. Never raises on bad data."""
        frames = []
        if packet.stream != self._stream:
            frames = self._close_codec()
            self._stream = packet.stream
        if self._codec is None and not packet.is_keyframe:
            return frames
        self._frame_duration = packet.duration
        return frames + self._send_packet(packet)

    def decode_all(self, packets: Iterable[Packet]) -> Iterator[Frame]:
        """Yield the sampled frames of a finite source."""
        for packet in packets:
            yield from self.decode(packet)
        yield from self.flush()

    def flush(self) -> list[Frame]:
        """Return the remaining frames at the end of a file."""
        frames = self._close_codec()
        if self._latest_output is not None:
            end_time = self._latest_output[0] + self._frame_duration
            frames += self._repeat_latest_frame(end_time - self._tolerance)
        return frames

    def _close_codec(self) -> list[Frame]:
        frames = self._send_packet(None) if self._codec else []
        self._codec = None
        self._pending_times.clear()
        return frames

    def _send_packet(self, packet: Packet | None) -> list[Frame]:
        assert self._stream is not None
        try:
            self._codec = self._codec or self._create_codec(self._stream)
            outputs = self._codec.decode(packet)
        except DamagedPacketError:
            self.damaged_count += 1
            return []
        if packet is not None and self._stream.has_decode_order_times:
            self._pending_times.append(packet.t)
        self.decoded_count += len(outputs)
        self.damaged_count += sum(output.is_corrupt for output in outputs)
        return [frame for output in outputs for frame in self._sample_frames(output)]

    def _sample_frames(self, output: CodecOutput) -> list[Frame]:
        t = self._pending_times.popleft() if self._pending_times else output.t
        if t is None or t < 0:  # before the start of a trimmed file
            return []
        frames = self._repeat_latest_frame(t - self._period / 2)
        if t - self._next_sample_time > _MAX_LAG_PERIODS * self._period:
            self._next_sample_time = t
        self._latest_output = (t, output)
        if t >= self._next_sample_time - self._tolerance:
            frames.append(self._create_frame(output, t))
            # A minimum spacing of half a period keeps every frame of a jittery source near `fps`.
            self._next_sample_time = max(
                self._next_sample_time + self._period, t + self._period / 2
            )
        return frames

    def _create_frame(self, output: CodecOutput, t: float) -> Frame:
        """Return the image upright and with square pixels."""
        assert self._stream is not None
        options = self._stream.options
        frame = output.create_frame(t)
        frame.is_rotation_fixed = options.rotation is not None
        frame.is_aspect_fixed = options.pixel_aspect is not None
        orientation = output.orientation or self._stream.orientation
        tags = [self._stream.pixel_aspect, output.pixel_aspect]
        if frame.size != self._stream.size:  # the container describes the first resolution only
            tags.reverse()
        aspect = options.pixel_aspect or tags[0] or tags[1] or 1
        rotation = (orientation.rotation + (options.rotation or 0)) % 360
        return frame.apply_transform(replace(orientation, rotation=rotation, pixel_aspect=aspect))

    def _repeat_latest_frame(self, until: float) -> list[Frame]:
        if self._latest_output is None or not self._frame_duration:
            return []
        t, output = self._latest_output
        end_time = min(until, t + _MAX_REPEAT_DURATIONS * self._frame_duration)
        frames = []
        while self._next_sample_time < end_time:
            frames.append(self._create_frame(output, round(self._next_sample_time, 6)))
            self._next_sample_time += self._period
        return frames
