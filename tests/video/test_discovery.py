import os

import cv2

from classpulse.video.discovery import find_videos
from tests.media import create_numbered_image, write_audio_clip, write_numbered_clip


def test_videos_are_found_by_content_and_other_files_are_listed(tmp_path):
    (tmp_path / "week 2").mkdir()
    for suffix, name in [("h264", "raw"), ("mp4", "week 2/a.bin"), ("ts", "a.rec"), ("mp4", "._a")]:
        write_numbered_clip(tmp_path / f"clip.{suffix}", 1).rename(tmp_path / name)
    write_numbered_clip(tmp_path / "a.3gp", 1)
    (tmp_path / "damaged.dav").write_text("no video")
    for name in ("notes.txt", "a.csv", "a.yuv", "a.idx"):
        (tmp_path / name).write_text("minutes of the meeting\n" * 500)
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile a.3gp\n")
    for name in ("a.jpg", "a.png"):
        cv2.imwrite(tmp_path / name, create_numbered_image(1))
    write_audio_clip(tmp_path / "a.m4a")
    os.mkfifo(tmp_path / "pipe")

    videos, other_files = find_videos(tmp_path)

    assert [path.name for path in videos] == ["a.3gp", "a.rec", "damaged.dav", "raw", "a.bin"]
    assert len(other_files) == 10
