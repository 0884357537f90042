from dataclasses import replace

import pytest

from classpulse.video.decoding.annex_b import AnnexBConverter
from classpulse.video.decoding.decoder import Decoder
from classpulse.video.files import VideoFile
from tests.media import read_frame_number, write_numbered_clip


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_converted_packets_decode_without_extradata(tmp_path, name, codec):
    packets = list(VideoFile(write_numbered_clip(tmp_path / name, 1, codec=codec)).read_packets())
    converter = AnnexBConverter(packets[0].stream)
    stream = replace(packets[0].stream, extradata=None)
    converted_packets = [
        replace(packet, data=converter.convert_packet(packet), stream=stream) for packet in packets
    ]
    frames = Decoder(5).decode_all(converted_packets)
    assert [read_frame_number(frame.image) for frame in frames] == [0, 5, 10, 15, 20]
