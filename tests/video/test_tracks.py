import pytest

from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.video_options import VideoOptions
from classpulse.video.files import VideoFile
from tests.media import create_footage, create_slides, write_multitrack_clip

LARGE = (320, 192)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize(
    ("tracks", "expected_tracks"),
    [
        ([create_slides(), create_footage()], [2]),
        ([create_footage(speed=0), create_slides()], [1]),
        ([create_footage(LARGE, speed=0), create_footage()], [2]),
        ([create_footage(), create_slides(), create_footage(LARGE)], [3, 1]),
    ],
    ids=["slides", "still room", "photograph on a slide", "two cameras"],
)
def test_camera_track_is_preferred_to_larger_slides(tmp_path, suffix, tracks, expected_tracks):
    video = VideoFile(write_multitrack_clip(tmp_path / f"a.{suffix}", tracks))
    assert video.candidate_tracks == expected_tracks
    frames = list(video.read_frames(4))
    assert (len(frames), frames[0].image.shape) == (16, tracks[expected_tracks[0] - 1][0].shape)


def test_video_track_option_selects_a_track(tmp_path):
    clip = write_multitrack_clip(tmp_path / "a.mp4", [create_slides(), create_footage()])
    assert next(VideoFile(clip, VideoOptions(video_track=1)).read_frames(1)).size == LARGE
    with pytest.raises(ClasspulseError, match="video_track is 3, but the last video track is 2"):
        VideoFile(clip, VideoOptions(video_track=3))
