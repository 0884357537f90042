"""Conversion of H.264 and H.265 packets to the Annex B format that hardware decoders need."""

import io

import av
from av.bitstream import BitStreamFilterContext

from classpulse.video.packets import Packet, StreamInfo


class AnnexBConverter:
    """Replaces NAL length prefixes with start codes, and inserts out-of-band parameter sets."""

    def __init__(self, stream: StreamInfo) -> None:
        self._extradata = stream.extradata or b""
        self._filter = None
        if self._extradata[:1] == b"\x01":  # an avcC or hvcC record: NAL units are length-prefixed
            # The filter reads its parameters from a stream, which only a container can create.
            self._container = av.open(io.BytesIO(), "w", "null")
            template = self._container.add_stream(stream.codec)
            template.codec_context.extradata = self._extradata
            self._container.start_encoding()
            self._filter = BitStreamFilterContext(f"{stream.codec}_mp4toannexb", template)

    def convert_packet(self, packet: Packet) -> bytes:
        if self._filter is None:
            return self._extradata + packet.data if packet.is_keyframe else packet.data
        return b"".join(map(bytes, self._filter.filter(av.Packet(packet.data))))
