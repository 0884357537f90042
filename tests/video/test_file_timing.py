"""Files whose timestamps are missing, repeated, or on only some packets."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.video_options import VideoOptions
from classpulse.video.files import VideoFile
from classpulse.video.interpolation import MAX_BUFFERED_PACKETS, RawPacket, interpolate_timestamps
from classpulse.video.mjpeg import split_images
from tests.media import create_numbered_image, read_frame_number, write_clip, write_numbered_clip

FRAME_COUNT, RATE = 80, 20
IMAGES = [create_numbered_image(number) for number in range(FRAME_COUNT)]
JPEGS = [cv2.imencode(".jpg", image)[1].tobytes() for image in IMAGES]


def assert_true_timing(video):
    frames = list(video.read_frames(5))
    assert [frame.t for frame in frames] == pytest.approx(np.arange(20) / 5, abs=0.051)
    numbers = [read_frame_number(frame.image) for frame in frames]
    assert numbers == [*range(0, FRAME_COUNT, 4)]
    assert (video.end_time, video.get_warnings()) == (pytest.approx(4, abs=0.02), [])


def write_untimed_hevc(path):
    parameters = "vui-timing-info=0:bframes=0:log-level=none:pools=1"
    with av.open(str(path), "w", "hevc") as container:
        stream = container.add_stream("libx265", RATE, {"x265-params": parameters})
        stream.codec_context.width, stream.codec_context.height = 160, 96
        for image in [*IMAGES, None]:
            frame = None if image is None else av.VideoFrame.from_ndarray(image, "bgr24")
            container.mux(stream.encode(frame))


def write_multipart(path, get_header=lambda index: ""):
    path.write_bytes(
        b"".join(
            f"--frame\r\nContent-Type: image/jpeg\r\n{get_header(index)}\r\n".encode()
            + jpeg
            + b"\r\n"
            for index, jpeg in enumerate(JPEGS)
        )
    )
    return path


@pytest.mark.parametrize(
    ("name", "write_file"),
    [
        ("a.h265", write_untimed_hevc),
        ("a.mjpg", write_multipart),
        ("a.mjpeg", lambda path: path.write_bytes(b"".join(JPEGS))),
        ("a.jpg", lambda path: path.write_bytes(b"".join(JPEGS))),
    ],
)
def test_file_without_timing_is_rejected_until_the_rate_is_given(tmp_path, name, write_file):
    write_file(tmp_path / name)
    with pytest.raises(ClasspulseError, match="--frame-rate or frame_rate"):
        VideoFile(tmp_path / name)
    assert_true_timing(VideoFile(tmp_path / name, VideoOptions(frame_rate=RATE)))


@pytest.mark.parametrize(
    "format_time",
    [lambda t: f"{t + 7:.6f}", lambda t: round((t + 1.8e9) * 1000), lambda t: int(t + 1.8e9)],
    ids=["uptime", "milliseconds", "whole seconds"],
)
def test_saved_mjpeg_is_timed_by_its_part_headers(tmp_path, format_time):
    path = tmp_path / "a.mjpg"
    write_multipart(path, lambda index: f"X-Timestamp: {format_time(index / RATE)}\r\n")
    assert_true_timing(VideoFile(path))


def test_raw_stream_with_b_frames_is_timed_in_presentation_order(tmp_path):
    assert_true_timing(VideoFile(write_clip(tmp_path / "a.h264", IMAGES, fps=RATE, b_frames=3)))


def test_frame_rate_option_replaces_wrong_timestamps(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", IMAGES, fps=5, b_frames=2)
    assert_true_timing(VideoFile(clip, VideoOptions(frame_rate=RATE)))


@pytest.mark.parametrize("run_length", [2, 4, 20, FRAME_COUNT])
def test_repeated_timestamps_give_the_true_length(tmp_path, run_length):
    source = write_clip(tmp_path / "a.mp4", IMAGES, fps=RATE)
    with av.open(str(source)) as reader, av.open(str(tmp_path / "a.mkv"), "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for index, packet in enumerate(packet for packet in reader.demux() if packet.size):
            packet.pts = packet.dts = index // run_length * run_length
            packet.time_base, packet.duration, packet.stream = Fraction(1, RATE), 1, stream
            writer.mux(packet)
    assert_true_timing(VideoFile(tmp_path / "a.mkv"))


def test_timestamps_on_only_some_packets_override_a_wrong_header_rate(tmp_path):
    times = np.arange(FRAME_COUNT) / RATE
    clip = write_clip(tmp_path / "a.ts", IMAGES, fps=60, timestamps=times)
    data = bytearray(clip.read_bytes())
    header_starts = [i for i in range(len(data)) if data[i : i + 4] == b"\0\0\1\xe0"]
    for index, start in enumerate(header_starts):
        if index % 10:  # replace the PES header's timestamps with stuffing
            data[start + 7] = 0
            data[start + 9 : start + 9 + data[start + 8]] = b"\xff" * data[start + 8]
    clip.write_bytes(data)
    assert len(header_starts) == FRAME_COUNT
    assert_true_timing(VideoFile(clip))


def test_single_frame_needs_no_rate(tmp_path):
    (tmp_path / "a.jpg").write_bytes(JPEGS[7])
    for path in (tmp_path / "a.jpg", write_numbered_clip(tmp_path / "a.mp4", 0.04)):
        assert len(list(VideoFile(path).read_frames(5))) == 1


@given(st.lists(st.sampled_from(["exact", "repeated", "missing"]), max_size=80), st.integers(1, 60))
def test_interpolation_restores_a_constant_rate(faults, rate):
    packets = []
    for index, fault in enumerate(["exact", "exact", *faults]):
        if fault == "exact":
            latest = 100 + index / rate
        packets.append(RawPacket(None if fault == "missing" else latest, index == 0, b""))
    timestamps = [timestamp for timestamp, _ in interpolate_timestamps(packets)]
    assert timestamps == pytest.approx(100 + np.arange(len(packets)) / rate)


def test_run_of_repeats_is_not_stretched_over_a_pause():
    stamps = [0, 0, 1, 1, 2, 2, 60, 60, 61, 61]
    timed = interpolate_timestamps(RawPacket(stamp, True, b"") for stamp in stamps)
    assert [t for t, _ in timed] == [0, 0.5, 1, 1.5, 2, 2.5, 60, 60.5, 61, 61.5]


def test_interpolation_buffers_a_bounded_number_of_packets():
    source = iter([RawPacket(None, True, b"", 0.1)] * (2 * MAX_BUFFERED_PACKETS))
    assert next(interpolate_timestamps(source))[0] == 0
    assert len(list(source)) == MAX_BUFFERED_PACKETS - 1


@given(st.integers(1, 3000))
def test_jpeg_splitting_is_independent_of_chunks_and_skips_thumbnails(chunk_size):
    segment = b"\xff\xe1" + (len(JPEGS[0]) + 2).to_bytes(2) + JPEGS[0]
    expected = [JPEGS[1], JPEGS[2][:2] + segment + JPEGS[2][2:], JPEGS[3]]
    data = b"\r\n--x\r\n\r\n".join([b"", expected[0], JPEGS[9][:-40], *expected[1:]])
    chunks = (data[start : start + chunk_size] for start in range(0, len(data), chunk_size))
    assert [image.data for image in split_images(chunks)] == expected
