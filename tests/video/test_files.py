from dataclasses import replace

import av
import numpy as np
import pytest

from classpulse.schemas.errors import ClasspulseError
from classpulse.video.decoding.decoder import Decoder
from classpulse.video.files import VideoFile
from tests.media import (
    create_numbered_image,
    read_frame_number,
    write_audio_clip,
    write_clip,
    write_numbered_clip,
)


def read_video(path):
    """Return the VideoFile, and the time and number of each frame sampled at 5 fps."""
    video = VideoFile(path)
    frames = list(video.read_frames(5))
    return (
        video,
        [frame.t for frame in frames],
        [read_frame_number(frame.image) for frame in frames],
    )


def remux_clip(source, target, get_offset):
    """Copy the packets, adding `get_offset(index)` seconds to their timestamps."""
    with av.open(str(source)) as reader, av.open(str(target), "w") as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for index, packet in enumerate(packet for packet in reader.demux() if packet.size):
            ticks = round(get_offset(index) / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts + ticks, packet.dts + ticks, stream
            writer.mux(packet)
    return target


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("b-frames.mp4", {"b_frames": 3}),
        ("sound.mp4", {"audio": True}),
        ("h265.mp4", {"codec": "libx265"}),
        ("a.mkv", {"b_frames": 2}),
        ("a.ts", {"b_frames": 2}),
        ("a.flv", {}),
        ("raw.h264", {}),
        ("a.avi", {"codec": "mpeg4"}),
        ("mjpeg.avi", {"codec": "mjpeg"}),
        ("a.wmv", {"codec": "wmv2"}),
        ("a.webm", {"codec": "libvpx-vp9"}),
        ("10:30 音乐 %d.mp4", {}),
        ("not-utf-8-\udcff.mp4", {}),
    ],
)
def test_every_fifth_frame_is_sampled_with_its_time(tmp_path, name, options):
    video, times, numbers = read_video(write_numbered_clip(tmp_path / name, 2, **options))
    assert numbers == [*range(0, 50, 5)]
    assert times == pytest.approx(np.arange(10) / 5)
    assert (video.end_time, video.get_warnings()) == (2, [])


def test_metadata_that_is_not_utf8_is_ignored(tmp_path):
    clip = write_numbered_clip(tmp_path / "a.mp4", 1)
    data = clip.read_bytes()
    assert b"VideoHandler" in data
    clip.write_bytes(data.replace(b"VideoHandler", b"Video\xff\xfe\xfd\xfcler"))
    assert read_video(clip)[2] == [*range(0, 25, 5)]


def test_codec_tag_that_is_not_ascii_decodes(tmp_path):
    packets = VideoFile(write_numbered_clip(tmp_path / "a.mp4", 1)).read_packets()
    retagged_packets = [
        replace(packet, stream=replace(packet.stream, codec_tag="\xff\x00\x00\x00"))
        for packet in packets
    ]
    assert len(list(Decoder(5).decode_all(retagged_packets))) == 5


@pytest.mark.parametrize("b_frames", [0, 3])
@pytest.mark.parametrize("fps", [1 / 6, 1 / 3, 0.5, 1, 2, 4, 5, 7, 29.97, 120])
def test_any_frame_rate_is_resampled_to_the_analysis_rate(tmp_path, fps, b_frames):
    video, times, numbers = read_video(
        write_numbered_clip(tmp_path / "a.mp4", 6, fps, b_frames=b_frames)
    )
    assert len(times) == pytest.approx(30, abs=1)
    assert numbers == np.floor(np.array(times) * fps + 1e-3).tolist()
    assert (video.end_time, video.get_warnings()) == (pytest.approx(6, abs=0.01), [])


def test_timestamps_override_the_header_frame_rate(tmp_path):
    images = [create_numbered_image(number) for number in range(40)]
    clip = write_clip(tmp_path / "a.mkv", images, fps=60, timestamps=np.arange(40) / 10)
    with av.open(str(clip)) as container:
        assert container.streams.video[0].average_rate == 60
    video, times, numbers = read_video(clip)
    assert numbers == [*range(0, 40, 2)]
    assert (times[-1], video.end_time) == (3.8, 4)


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_rotation_tag_gives_upright_frames(tmp_path, rotation):
    clip = write_clip(tmp_path / "a.mp4", [create_numbered_image(713)] * 3, rotation=rotation)
    (frame,) = VideoFile(clip).read_frames(5)
    assert frame.image.shape == (96, 160, 3)
    assert frame.image.flags.c_contiguous
    assert read_frame_number(frame.image) == 713


def test_concatenated_files_may_restart_timestamps_and_change_resolution(tmp_path):
    parts = [
        write_numbered_clip(tmp_path / f"{w}.ts", 2, size=(w, 96)).read_bytes() for w in (160, 320)
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    video = VideoFile(tmp_path / "joined.ts")
    frames = list(video.read_frames(5))
    assert [frame.t for frame in frames] == pytest.approx(np.arange(20) / 5)
    assert [frame.image.shape[1] for frame in frames] == [160] * 10 + [320] * 10
    assert video.get_warnings() == ["timestamp discontinuities removed: 1"]


def test_timestamp_jump_of_hours_adds_no_time(tmp_path):
    clip = remux_clip(
        write_numbered_clip(tmp_path / "a.mp4"),
        tmp_path / "a.mkv",
        lambda index: 7200 * (index > 40),
    )
    video, _, numbers = read_video(clip)
    assert numbers == [*range(0, 100, 5)]
    assert (video.end_time, video.missing_duration) == (4, 0)


def test_nonzero_start_time_is_not_reported_as_truncation(tmp_path):
    video, times, _ = read_video(
        remux_clip(write_numbered_clip(tmp_path / "a.mp4"), tmp_path / "a.mkv", lambda _: 90)
    )
    assert (times[0], video.end_time, video.get_warnings()) == (0, 4, [])


def test_trimmed_file_starts_at_its_edit_point(tmp_path):
    _, times, numbers = read_video(
        remux_clip(write_numbered_clip(tmp_path / "a.mp4"), tmp_path / "b.mp4", lambda _: -0.6)
    )
    assert (times[0], numbers[0]) == (0, 15)


def test_pause_is_reported_and_not_filled(tmp_path):
    clip = remux_clip(
        write_numbered_clip(tmp_path / "a.mp4"),
        tmp_path / "b.mp4",
        lambda index: 10 * (index >= 50),
    )
    video, times, _ = read_video(clip)
    assert len(times) == pytest.approx(20, abs=1)
    assert not [t for t in times if 2.1 < t < 12]
    assert video.get_warnings() == ["no frames at 2.0-12.0 s"]


def test_truncated_file_is_read_to_its_last_frame(tmp_path):
    clip = write_numbered_clip(tmp_path / "a.mkv", 10)
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    video, times, numbers = read_video(clip)
    assert 3 < times[-1] < 6
    assert numbers == [*range(0, 5 * len(times), 5)]
    assert video.end_time + video.missing_duration == pytest.approx(10)
    assert video.get_warnings()[0].startswith("cut off")


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_reading_resumes_after_corruption_and_reports_the_gap(tmp_path, suffix):
    clip = write_numbered_clip(tmp_path / f"a.{suffix}", 30)
    data = bytearray(clip.read_bytes())
    start, length = len(data) // 3, len(data) // 5
    data[start : start + length] = np.random.default_rng(0).bytes(length)
    clip.write_bytes(data)
    video, times, numbers = read_video(clip)
    assert (times[-1], numbers[-1]) == (pytest.approx(29.8, abs=0.2), pytest.approx(745, abs=5))
    assert len(times) < 135
    assert video.get_warnings()[0].startswith("no frames at")


@pytest.mark.parametrize(
    ("name", "create_file", "cause"),
    [
        ("a.mp4", lambda path: None, "no such file"),
        ("a.mp4", lambda path: path.mkdir(), "a directory"),
        ("a.mp4", lambda path: path.touch(), "empty"),
        ("a.mp4", lambda path: path.write_text("minutes of the meeting"), "not a video"),
        ("a.txt", lambda path: path.write_text("minutes of the meeting\n" * 500), "not a video"),
        ("a.jpg", lambda path: path.write_text("minutes of the meeting"), "no frame"),
        ("a.m4a", write_audio_clip, "audio only"),
        (
            "a.mp4",
            lambda path: path.write_bytes(write_numbered_clip(path).read_bytes()[:2000]),
            "index",
        ),
    ],
)
def test_invalid_file_is_rejected_with_the_cause(tmp_path, name, create_file, cause):
    create_file(tmp_path / name)
    with pytest.raises(ClasspulseError) as error_info:
        VideoFile(tmp_path / name)
    assert cause in str(error_info.value).removeprefix(str(tmp_path / name))


def test_real_recordings_are_read_completely(real_data):
    paths = sorted((real_data / "videos").iterdir())
    assert paths
    for path in paths:
        video = VideoFile(path)
        frame_count = sum(1 for _ in video.read_frames(1))
        assert frame_count == pytest.approx(video.declared_duration, abs=1), path
        assert video.get_warnings() == []
