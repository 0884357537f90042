"""Selection of the video track that shows the room, by how much it resembles camera footage."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from classpulse.schemas.errors import ClasspulseError
from classpulse.video.decoding.codecs import MAX_PIXELS
from classpulse.video.frames import DecodedFrame, Image

_TEXT_CODECS = {"ansi", "bintext", "xbin", "idf"}  # FFmpeg renders text files as video
_THUMBNAIL_SIZE = (160, 90)
_SAMPLE_COUNT = 4
_SAMPLE_PERIOD_SECONDS = 0.5
_MAX_PROBE_SECONDS = 10
_MAX_PROBE_PACKETS = 3000
_PROBE_POSITIONS = (0.2, 0.5, 0.8)
"""Fractions of a file's duration."""
_MAX_FLAT_FRACTION = 0.5
"""Rendered images have more pixels than this that equal both of their neighbours."""
_MIN_CHANGE_LEVELS = 8
_MIN_CHANGED_PIXELS = 3


def find_room_tracks(
    container: InputContainer, requested_track: int | None, duration: float | None = None
) -> dict[int, VideoStream]:
    """Return the video streams that may show the room, by track number from 1, largest first.

    Slides are flat or static, and are dropped if another track is not. Probing several tracks
    reads from `container`, at three positions if `duration` is given. Raises ClasspulseError.
    """
    tracks = list_decodable_tracks(container, requested_track)
    if len(tracks) > 1:
        streams = list(tracks.values())
        probes = []
        for position in _PROBE_POSITIONS if duration else (0,):
            if duration:
                offset = (container.start_time or 0) + round(position * duration * av.time_base)
                with suppress(av.FFmpegError):  # an unseekable file is read on
                    container.seek(offset)
            probes.append(_sample_thumbnails(container, streams))
        scores = {
            number: _score_footage([probe[stream.index] for probe in probes])
            for number, stream in tracks.items()
        }
        tracks = {n: stream for n, stream in tracks.items() if scores[n] == max(scores.values())}
    return dict(sorted(tracks.items(), key=lambda item: -_count_pixels(item[1])))


def list_decodable_tracks(
    container: InputContainer, requested_track: int | None = None
) -> dict[int, VideoStream]:
    """Return the usable video streams by track number. Cover art has none."""
    streams = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    tracks = dict(enumerate(streams, 1))
    if not tracks:
        has_audio = bool(container.streams.audio)
        raise ClasspulseError("audio only, no video track" if has_audio else "no video track")
    if requested_track is not None:
        if requested_track not in tracks:
            raise ClasspulseError(
                f"video_track is {requested_track}, but the last video track is {len(tracks)}"
            )
        tracks = {requested_track: tracks[requested_track]}
    tracks = {n: stream for n, stream in tracks.items() if stream.codec_context is not None}
    if not tracks:
        raise ClasspulseError("there is no decoder for its video codec")
    context = next(iter(tracks.values())).codec_context
    if context.name in _TEXT_CODECS:
        raise ClasspulseError("text, not a video")
    tracks = {n: stream for n, stream in tracks.items() if _count_pixels(stream) <= MAX_PIXELS}
    if not tracks:
        raise ClasspulseError(f"{context.width}x{context.height} is over the limit of 8K")
    return tracks


def _count_pixels(stream: VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height


def _sample_thumbnails(
    container: InputContainer, streams: Sequence[VideoStream]
) -> dict[int, list[Image]]:
    """Return up to _SAMPLE_COUNT grayscale images per stream index, from the current position."""
    thumbnails: dict[int, list[Image]] = {stream.index: [] for stream in streams}
    first_times: dict[int, float] = {}
    next_times: dict[int, float] = {}
    for stream in streams:
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    with suppress(av.FFmpegError):
        for packet_count, packet in enumerate(container.demux(tuple(streams))):
            index, t = packet.stream_index, float((packet.pts or 0) * (packet.time_base or 0))
            is_complete = all(len(images) >= _SAMPLE_COUNT for images in thumbnails.values())
            elapsed = t - first_times.setdefault(index, t)
            if is_complete or elapsed > _MAX_PROBE_SECONDS or packet_count > _MAX_PROBE_PACKETS:
                break
            if len(thumbnails[index]) >= _SAMPLE_COUNT:
                continue
            with suppress(av.FFmpegError):
                for av_frame in packet.decode():
                    if t >= next_times.get(index, t):
                        next_times[index] = t + _SAMPLE_PERIOD_SECONDS
                        image = DecodedFrame(t, av_frame).to_grayscale(_THUMBNAIL_SIZE)
                        thumbnails[index].append(image)
    return thumbnails


def _score_footage(sequences: Sequence[Sequence[Image]]) -> tuple[bool, bool]:
    """Return whether any sequence is textured, and whether most consecutive images differ."""
    flat_fractions = [
        np.mean((image[1:, 1:] == image[:-1, 1:]) & (image[1:, 1:] == image[1:, :-1]))
        for images in sequences
        for image in images
    ]
    changes = [
        np.sum(np.abs(later.astype(int) - earlier) >= _MIN_CHANGE_LEVELS) >= _MIN_CHANGED_PIXELS
        for images in sequences
        for earlier, later in pairwise(images)
    ]
    is_textured = bool(flat_fractions) and np.median(flat_fractions) <= _MAX_FLAT_FRACTION
    return bool(is_textured), bool(2 * sum(changes) > len(changes))
