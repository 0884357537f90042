import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classpulse.video.decoding.decoder import Decoder
from classpulse.video.files import VideoFile
from classpulse.video.packets import Packet, StreamInfo
from tests.media import read_frame_number, write_numbered_clip


@pytest.fixture(scope="module")
def packets(tmp_path_factory):
    return list(
        VideoFile(write_numbered_clip(tmp_path_factory.mktemp("clip") / "a.mp4")).read_packets()
    )


def read_frame_numbers(frames):
    return [read_frame_number(frame.image) for frame in frames]


def test_pickled_packets_decode(packets):
    decoder = Decoder(5)
    assert read_frame_numbers(decoder.decode_all(pickle.loads(pickle.dumps(packets)))) == [
        *range(0, 100, 5)
    ]
    assert (decoder.decoded_count, decoder.damaged_count) == (100, 0)


def test_decoding_starts_at_the_first_keyframe(packets):
    assert read_frame_numbers(Decoder(5).decode_all(packets[3:]))[:2] == [25, 30]


def test_jitter_drops_no_frames_of_a_camera_at_the_analysis_rate(packets):
    jitter = np.random.default_rng(0).uniform(-0.03, 0.03, len(packets))
    live_packets = [
        replace(packet, t=2e9 + index / 5 + jitter[index], duration=0)
        for index, packet in enumerate(packets)
    ]
    assert len(list(Decoder(5).decode_all(live_packets))) >= 98


@given(st.lists(st.floats(0, 20), min_size=1, max_size=40), st.sampled_from([0, 0.04, 1]))
def test_frame_times_strictly_increase_for_any_packet_times(packets, times, duration):
    retimed_packets = [
        replace(packet, t=t, duration=duration) for packet, t in zip(packets, times, strict=False)
    ]
    frame_times = [frame.t for frame in Decoder(5).decode_all(retimed_packets)]
    assert frame_times
    assert (np.diff(frame_times) > 0).all()


@pytest.mark.parametrize("codec", ["h264", "hevc", "mjpeg", "no-such-codec"])
def test_invalid_packet_is_counted_and_the_next_stream_decodes(packets, codec):
    decoder = Decoder(5)
    assert decoder.decode(Packet(0, True, b"garbage" * 50, StreamInfo(codec))) == []
    assert decoder.damaged_count == 1
    assert len(list(decoder.decode_all(packets))) == 20
