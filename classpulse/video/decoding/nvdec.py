"""Decoding on an NVIDIA GPU, through the `gpu` extra."""

import logging
from functools import partial
from importlib.util import find_spec

import av
import numpy as np
import torch

from classpulse.video.decoding.annex_b import AnnexBConverter
from classpulse.video.decoding.codecs import (
    TICKS_PER_SECOND,
    Codec,
    CodecFactory,
    CodecOutput,
    DamagedPacketError,
    FfmpegCodec,
)
from classpulse.video.decoding.device_frames import DeviceFrame
from classpulse.video.packets import Packet, StreamInfo

_NVDEC_CODEC_NAMES = {"h264": "H264", "hevc": "HEVC"}
_NVDEC_PIXEL_FORMATS = {None, "yuv420p", "yuvj420p"}  # None: a camera before its first keyframe

logger = logging.getLogger(__name__)


def select_codec_factory(device: torch.device) -> CodecFactory:
    """Prefer NVDEC on a CUDA device if PyNvVideoCodec is installed; otherwise use FFmpeg."""
    has_nvdec = device.type == "cuda" and find_spec("PyNvVideoCodec")
    return _create_nvdec_or_ffmpeg_codec if has_nvdec else FfmpegCodec


def _create_nvdec_or_ffmpeg_codec(stream: StreamInfo) -> Codec:
    if stream.codec in _NVDEC_CODEC_NAMES and stream.pixel_format in _NVDEC_PIXEL_FORMATS:
        try:
            return NvdecCodec(stream)
        except Exception as error:  # for example, a container without the video driver
            logger.warning("Decoding on the CPU, since NVDEC did not start: %s", error)
    return FfmpegCodec(stream)


class NvdecCodec:
    def __init__(self, stream: StreamInfo) -> None:
        import PyNvVideoCodec

        self._library = nvc = PyNvVideoCodec
        self._converter = AnnexBConverter(stream)
        self._decoder = nvc.CreateDecoder(
            gpuid=torch.cuda.current_device(),
            codec=getattr(nvc.cudaVideoCodec, _NVDEC_CODEC_NAMES[stream.codec]),
            usedevicememory=True,
            outputColorType=nvc.OutputColorType.RGBP,
            latency=nvc.DisplayDecodeLatencyType.LOW,
        )

    def decode(self, packet: Packet | None) -> list[CodecOutput]:
        nvdec_packet = self._library.PacketData()
        try:
            if packet is not None:
                data = np.frombuffer(self._converter.convert_packet(packet), np.uint8)
                nvdec_packet.bsl_data, nvdec_packet.bsl = data.ctypes.data, data.nbytes
                nvdec_packet.pts = round(packet.t * TICKS_PER_SECOND)
                nvdec_packet.decode_flag = self._library.VideoPacketFlag.ENDOFPICTURE
            surfaces = self._decoder.Decode(nvdec_packet)
        except av.FFmpegError, RuntimeError, self._library.PyNvVCException:
            raise DamagedPacketError from None
        outputs = []
        for surface in surfaces:
            rgb = torch.from_dlpack(surface).clone()  # the next Decode call reuses the buffer
            create_frame = partial(DeviceFrame, rgb=rgb)
            outputs.append(CodecOutput(surface.getPTS() / TICKS_PER_SECOND, False, create_frame))
        if outputs:
            torch.cuda.current_stream().synchronize()
        return outputs
