"""Reading a video file as packets or as decoded frames."""

import math
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.video_options import VideoOptions
from classpulse.video import containers
from classpulse.video.decoding.codecs import CodecFactory, FfmpegCodec
from classpulse.video.decoding.decoder import Decoder
from classpulse.video.frames import Frame
from classpulse.video.interpolation import RawPacket, interpolate_timestamps
from classpulse.video.packets import Packet, StreamInfo
from classpulse.video.timestamps import LOOKAHEAD_PACKETS, FileTimeline
from classpulse.video.tracks import find_room_tracks, list_decodable_tracks
from classpulse.video.transforms import Transform

_MIN_REPORTED_GAP_SECONDS = 1.5
_MAX_LISTED_GAPS = 5
_MAX_MISSING_SECONDS = 4 * 3600  # above this, the header's duration is assumed to be wrong
_STILL_IMAGE_RATE = 25
_UNDECODABLE = "no frame in it can be decoded"


class VideoFile:
    """A video file. The constructor raises ClasspulseError unless it can be decoded and timed."""

    def __init__(self, path: Path, options: VideoOptions | None = None) -> None:
        self.path, self.options = path, options or VideoOptions()
        self.end_time = 0.0
        """Seconds of video read so far."""
        self._discontinuity_count = self._damaged_count = self._gap_count = 0
        self._reached_eof = False
        self._listed_gaps: list[tuple[float, float]] = []
        with self._open_container() as container:
            duration = (container.duration or 0) / av.time_base
            tracks = find_room_tracks(container, self.options.video_track, duration)
        self.candidate_tracks = list(tracks)
        """Numbers of the video tracks that may show the room, largest first."""
        self.select_track(self.candidate_tracks[0])

    def select_track(self, number: int) -> None:
        """Read the video track `number`, counted from 1, from now on."""
        self.track = number
        with self._open_stream() as (container, stream):
            # PyAV exposes the container's display matrix only on frames from the stream's decoder.
            first_frame = _decode_first_frame(container, stream)
            self._orientation = Transform.from_display_matrix(first_frame) or Transform()
            declared_duration = containers.read_declared_duration(container, stream)
        self.declared_duration = None if self.options.frame_rate else declared_duration
        """Duration in seconds according to the header, which may be wrong or missing."""
        self._frame_rate = self.options.frame_rate
        with self._open_stream() as (container, stream):
            if containers.is_image_sequence(container) and containers.is_still_image(
                self.path, container, stream
            ):
                self._frame_rate = self._frame_rate or _STILL_IMAGE_RATE
        with closing(self.read_packets()) as packets:
            next(packets, None)  # raises if the frame rate is unknown
        self.end_time = 0.0

    def read_packets(self) -> Generator[Packet]:
        """Yield the packets in decoding order, with corrected timestamps."""
        with self._open_stream() as (container, stream):
            source = self._read_timed_packets(container, stream)
            lookahead = deque(islice(source, LOOKAHEAD_PACKETS))
            is_counted = bool(self._frame_rate) or all(p.timestamp is None for _, p in lookahead)
            stream_info = StreamInfo.from_stream(
                stream,
                orientation=self._orientation,
                options=self.options,
                has_decode_order_times=is_counted,
            )
            start_time = None
            if stream.start_time is not None and not containers.is_image_sequence(container):
                start_time = float(stream.start_time * (stream.time_base or 0))
            timeline = FileTimeline(None if self._frame_rate else start_time)
            while lookahead:
                lookahead.extend(islice(source, 1))
                timestamp, packet = lookahead.popleft()
                next_timestamps = [later for later, _ in lookahead]
                t = timeline.map_timestamp(
                    timestamp, packet.is_keyframe, packet.duration, next_timestamps
                )
                if packet.new_extradata is not None:  # as after a resolution change
                    stream_info = replace(stream_info, extradata=packet.new_extradata)
                frame_duration = timeline.frame_duration
                self.end_time = max(self.end_time, round(t + frame_duration, 3))
                self._discontinuity_count = timeline.discontinuity_count
                yield Packet(t, packet.is_keyframe, packet.data, stream_info, frame_duration)

    def read_frames(
        self,
        fps: float,
        create_codec: CodecFactory = FfmpegCodec,
        start: float = 0,
        end: float = math.inf,
    ) -> Iterator[Frame]:
        """Yield `fps` upright frames per second with `start <= frame.t < end`.

        Damaged parts are skipped; `get_warnings` lists them afterwards.
        """
        self._damaged_count = self._gap_count = 0
        self._listed_gaps, self._reached_eof = [], False
        decoder = Decoder(fps, create_codec)
        previous_time = max(start, 0)
        for frame in decoder.decode_all(_seek_to_keyframe(self.read_packets(), start)):
            if frame.t >= end:
                break
            if frame.t >= start:
                self._record_gap(previous_time, frame.t)
                previous_time = frame.t
                yield frame
        else:
            self._reached_eof = True
        if not decoder.decoded_count and start < self.end_time:
            raise self._create_error(_UNDECODABLE)
        self._record_gap(previous_time, min(self.end_time, end))
        self._damaged_count += decoder.damaged_count

    @property
    def missing_duration(self) -> float:
        """Seconds that the header declares after the last frame; 0 until the file is read."""
        if not self._reached_eof or self._discontinuity_count:
            return 0.0
        missing = (self.declared_duration or 0) - self.end_time
        return missing if _MIN_REPORTED_GAP_SECONDS < missing <= _MAX_MISSING_SECONDS else 0.0

    def get_warnings(self) -> list[str]:
        """Describe the file's faults. Call it after `read_frames` is exhausted."""
        warnings = []
        if self.missing_duration:
            warnings.append(
                f"cut off: the frames end at {self.end_time:.1f} s "
                f"of {self.declared_duration:.1f} s"
            )
        if self._listed_gaps:
            gaps = ", ".join(f"{start:.1f}-{end:.1f} s" for start, end in self._listed_gaps)
            if unlisted_count := self._gap_count - len(self._listed_gaps):
                gaps += f" and in {unlisted_count} more gaps"
            warnings.append(f"no frames at {gaps}")
        if self._damaged_count:
            warnings.append(f"damaged packets: {self._damaged_count}")
        if self._discontinuity_count:
            warnings.append(f"timestamp discontinuities removed: {self._discontinuity_count}")
        return warnings

    def _record_gap(self, start: float, end: float) -> None:
        if end - start > _MIN_REPORTED_GAP_SECONDS:
            self._gap_count += 1
            if len(self._listed_gaps) < _MAX_LISTED_GAPS:
                self._listed_gaps.append((start, end))

    def _create_error(self, cause: str) -> ClasspulseError:
        return ClasspulseError(f"{self.path}: {cause}")

    def _record_damage(self) -> None:
        self._damaged_count += 1

    @contextmanager
    def _open_container(self) -> Iterator[InputContainer]:
        """Adds the path to the message of a ClasspulseError."""
        try:
            with containers.open_container(self.path) as container:
                yield container
        except ClasspulseError as error:
            raise type(error)(f"{self.path}: {error}") from None

    @contextmanager
    def _open_stream(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        with self._open_container() as container:
            yield container, list_decodable_tracks(container, self.track)[self.track]

    def _read_timed_packets(
        self, container: InputContainer, stream: VideoStream
    ) -> Iterator[tuple[float, RawPacket]]:
        packets = containers.read_raw_packets(self.path, container, stream, self._record_damage)
        if not (rate := self._frame_rate):
            return interpolate_timestamps(packets)
        return (
            (index / rate, packet._replace(duration=1 / rate))
            for index, packet in enumerate(packets)
        )


def _decode_first_frame(container: InputContainer, stream: VideoStream) -> av.VideoFrame:
    for packet in chain(containers.demux_packets(container, stream), [None]):
        with suppress(av.FFmpegError):
            for av_frame in stream.codec_context.decode(packet):
                return av_frame
    raise ClasspulseError(_UNDECODABLE)


def _seek_to_keyframe(packets: Iterator[Packet], start: float) -> Iterator[Packet]:
    """Drop the packets that precede the last keyframe at or before `start`."""
    since_keyframe: list[Packet] = []
    for packet in packets:
        if packet.is_keyframe and packet.t <= start:
            since_keyframe.clear()
        since_keyframe.append(packet)
        if packet.t >= start:
            yield from since_keyframe
            yield from packets
