import cv2

from classpulse.recordings.selection import Reporter, collect_recordings
from classpulse.schemas.pipeline.video_options import VideoOptions
from tests.media import create_numbered_image, write_numbered_clip


def collect_from(path, **options):
    messages = []
    reporter = Reporter(messages.append, messages.append, messages.append)
    return collect_recordings([str(path)], None, VideoOptions(**options), None, reporter), messages


def test_directory_lists_every_video_and_counts_the_rest_in_one_line(tmp_path):
    write_numbered_clip(tmp_path / "a.h264", 1).rename(tmp_path / "a.rec")
    write_numbered_clip(tmp_path / "annotated.mp4", 1)
    for name in ("a.txt", "b.TXT", "README"):
        (tmp_path / name).write_text("notes")
    recordings, messages = collect_from(tmp_path)
    assert [recording.name for recording in recordings] == ["a"]
    assert messages == [
        f"{tmp_path}: files skipped as hidden or not videos: 3 (2 .txt, 1 without suffix)"
    ]


def test_frame_rate_for_several_files_applies_only_to_those_without_timing(tmp_path):
    timed_clip = write_numbered_clip(tmp_path / "a.mp4", 1)
    (tmp_path / "b.mjpeg").write_bytes(bytes(cv2.imencode(".jpg", create_numbered_image(1))[1]) * 9)
    recordings, _ = collect_from(tmp_path, frame_rate=8, rotation=90)
    assert [recording.video_options for recording in recordings] == [
        VideoOptions(rotation=90),
        VideoOptions(rotation=90, frame_rate=8),
    ]
    assert collect_from(timed_clip, frame_rate=8)[0][0].video_options.frame_rate == 8
