"""Opening a video file, and demuxing it with only the timing that the file itself declares."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer
from av.format import Flags
from av.video.stream import VideoStream

from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.video_options import MAX_FRAME_RATE, MIN_FRAME_RATE
from classpulse.video.interpolation import RawPacket
from classpulse.video.mjpeg import split_images

_MAX_CONSECUTIVE_READ_ERRORS = 100
_CHUNK_BYTES = 1 << 18
_MAX_STILL_IMAGES = 4
"""A photograph may embed a preview, a depth map and a gain map."""
_IMAGE_FORMATS = {"image2", "mjpeg", "mjpeg_2000", "mpjpeg"}
_GUESSED_FRAME_SECONDS = 1 / 25
"""FFmpeg's default for a stream without timing."""


def open_container(path: Path) -> InputContainer:
    """Raises ClasspulseError with the cause, but not the path."""
    try:
        if path.is_dir():
            raise ClasspulseError("a directory, not a video file")
        if not path.stat().st_size:
            raise ClasspulseError("the file is empty")
        # PyAV never parses a Path as a URL. The whitelist stops a playlist file from opening
        # network connections.
        return av.open(path.absolute(), container_options={"protocol_whitelist": "file"})
    except FileNotFoundError, NotADirectoryError:
        raise ClasspulseError("no such file") from None
    except PermissionError:
        raise ClasspulseError("no permission to read it") from None
    except (av.FFmpegError, OSError) as error:
        cause = f"not a video, or its index is missing or damaged ({error.strerror})"
        raise ClasspulseError(cause) from None


def is_image_sequence(container: InputContainer) -> bool:
    """Return whether the format is bare images, for which FFmpeg invents timestamps."""
    return container.format.name in _IMAGE_FORMATS or container.format.name.endswith("_pipe")


def is_still_image(path: Path, container: InputContainer, stream: VideoStream) -> bool:
    """Reads from `container`."""
    max_count = _MAX_STILL_IMAGES if is_image_sequence(container) else 1
    packets = islice(read_raw_packets(path, container, stream), max_count + 1)
    return sum(1 for _ in packets) <= max_count


def read_declared_duration(container: InputContainer, stream: VideoStream) -> float | None:
    if is_image_sequence(container):
        return None
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    # Some containers store their end time in the duration field.
    start_time = float((stream.start_time or 0) * (stream.time_base or 0))
    duration = (container.duration or 0) / av.time_base - start_time
    return duration if duration > 0 else None


def read_raw_packets(
    path: Path,
    container: InputContainer,
    stream: VideoStream,
    on_damage: Callable[[], None] = lambda: None,
) -> Iterator[RawPacket]:
    """Yield the packets of `stream`, without the timing that FFmpeg assumes where there is none."""
    is_untimed = is_image_sequence(container)
    if is_untimed and stream.codec_context.name == "mjpeg":
        with path.open("rb") as file:
            for image in split_images(iter(partial(file.read, _CHUNK_BYTES), b"")):
                yield RawPacket(image.timestamp, True, image.data)
        return
    time_base = float(stream.time_base or 0)
    codec_rate = float(stream.codec_context.framerate or 0)
    has_codec_rate = MIN_FRAME_RATE <= codec_rate <= MAX_FRAME_RATE
    is_raw = bool(container.format.flags & Flags.no_timestamps.value)
    for packet in demux_packets(container, stream, on_damage):
        duration = (packet.duration or 0) * time_base
        is_guessed = is_raw or (packet.pts is None and duration == _GUESSED_FRAME_SECONDS)
        if is_untimed or is_guessed or duration < 1 / MAX_FRAME_RATE:
            is_declared = has_codec_rate and not is_untimed
            duration = (duration if is_raw and duration else 1 / codec_rate) if is_declared else 0
        has_extradata = packet.has_sidedata("new_extradata")
        yield RawPacket(
            None if is_untimed or packet.pts is None else packet.pts * time_base,
            packet.is_keyframe,
            bytes(packet),
            duration,
            bytes(packet.get_sidedata("new_extradata")) if has_extradata else None,
        )


def demux_packets(
    container: InputContainer, stream: VideoStream, on_damage: Callable[[], None] = lambda: None
) -> Iterator[av.Packet]:
    """Yield the non-empty packets, resuming after read errors while the demuxer can resync."""
    error_count = 0
    while error_count < _MAX_CONSECUTIVE_READ_ERRORS:
        try:
            for packet in container.demux(stream):
                if packet.size:
                    error_count = 0
                    yield packet
            return
        except av.FFmpegError:
            if not error_count:  # consecutive errors count as one damaged packet
                on_damage()
            error_count += 1
