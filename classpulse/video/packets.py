"""Compressed video as picklable values, which ingest sends to a decoder in another process."""

from dataclasses import dataclass, field
from typing import Any, Self

from av.video.stream import VideoStream

from classpulse.schemas.pipeline.video_options import VideoOptions
from classpulse.video.transforms import Transform, parse_aspect_tag


@dataclass(frozen=True)
class StreamInfo:
    """Codec parameters. The decoder creates a new codec whenever any field changes."""

    codec: str
    extradata: bytes | None = None
    size: tuple[int, int] = (0, 0)
    """Width and height; 0 if unknown. Some bitstreams omit this and the next three fields."""
    pixel_format: str | None = None
    bits_per_sample: int = 0
    codec_tag: str | None = None
    orientation: Transform = field(default_factory=Transform)
    """The rotation and mirroring of the container's display matrix."""
    pixel_aspect: float | None = None
    """The container's tag, or None to use the bitstream's."""
    options: VideoOptions = field(default_factory=VideoOptions)
    has_decode_order_times: bool = False
    """Whether packet times were counted in decoding order, which differs if there are B-frames."""
    connection_index: int = 0
    """Index of the source's connection, or of the loop of a looped file."""

    @classmethod
    def from_stream(cls, stream: VideoStream, **fields: Any) -> Self:
        context = stream.codec_context
        return cls(
            codec=context.name,
            extradata=context.extradata,
            size=(context.width, context.height),
            pixel_format=context.pix_fmt,
            bits_per_sample=context.bits_per_coded_sample,
            codec_tag=context.codec_tag,
            pixel_aspect=parse_aspect_tag(stream.sample_aspect_ratio),
            **fields,
        )


@dataclass(frozen=True)
class Packet:
    """One compressed frame. Packets are in decoding order, so `t` is not always increasing."""

    t: float
    """Presentation time in seconds: Unix time for a live camera, offset for a file."""
    is_keyframe: bool
    data: bytes
    stream: StreamInfo
    duration: float = 0.0
    """Median seconds between a file's frames near this packet; 0 for a camera."""
    received_at: float | None = None
    """Unix time at which a live packet arrived."""
