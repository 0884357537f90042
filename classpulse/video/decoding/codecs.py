"""The codec interface, and its default implementation with FFmpeg on the CPU."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol, cast

import av
from av.video.codeccontext import VideoCodecContext

from classpulse.video.frames import DecodedFrame, Frame
from classpulse.video.packets import Packet, StreamInfo
from classpulse.video.transforms import Transform, parse_aspect_tag

MAX_PIXELS = 8192 * 4352
TICKS_PER_SECOND = 1_000_000
"""Codecs carry event time as an integer number of microseconds."""


class DamagedPacketError(Exception):
    """The packet, or its whole stream, cannot be decoded."""


class CodecOutput(NamedTuple):
    """One decoded image, before sampling."""

    t: float | None
    is_corrupt: bool
    create_frame: Callable[[float], Frame]
    """Wraps the image in a Frame with the given time."""
    orientation: Transform | None = None
    """From the bitstream's display matrix, which overrides the container's."""
    pixel_aspect: float | None = None
    """From the bitstream. The container's overrides it."""


class Codec(Protocol):
    def decode(self, packet: Packet | None) -> list[CodecOutput]:
        """Return the images that `packet` completes, in presentation order.

        None drains the codec. Raises DamagedPacketError.
        """


type CodecFactory = Callable[[StreamInfo], Codec]


class FfmpegCodec:
    def __init__(self, stream: StreamInfo) -> None:
        try:
            context = cast(VideoCodecContext, av.CodecContext.create(stream.codec, "r"))
        except ValueError:
            raise DamagedPacketError from None
        context.extradata = stream.extradata
        context.width, context.height = stream.size
        context.bits_per_coded_sample = stream.bits_per_sample
        if stream.pixel_format:
            context.pix_fmt = stream.pixel_format
        if stream.codec_tag:
            context.codec_tag = stream.codec_tag
        context.thread_count = 1  # the other cores are for inference and other cameras
        context.options = {"max_pixels": str(MAX_PIXELS)}
        self._context = context

    def decode(self, packet: Packet | None) -> list[CodecOutput]:
        av_packet: av.Packet | None = None
        if packet is not None:
            # Allocating by size adds the input padding that FFmpeg's decoders require.
            av_packet = av.Packet(len(packet.data))
            av_packet.update(packet.data)
            av_packet.pts = round(packet.t * TICKS_PER_SECOND)
            av_packet.is_keyframe = packet.is_keyframe
        try:
            av_frames = self._context.decode(av_packet)
        except av.FFmpegError, ValueError:
            raise DamagedPacketError from None
        return [
            CodecOutput(
                None if av_frame.pts is None else av_frame.pts / TICKS_PER_SECOND,
                av_frame.is_corrupt,
                partial(DecodedFrame, av_frame=av_frame),
                Transform.from_display_matrix(av_frame),
                parse_aspect_tag(self._context.sample_aspect_ratio),
            )
            for av_frame in av_frames
        ]
