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
from classpulse.video.frames import Frame
from classpulse.video.transforms import Transform
from tests.media import write_clip

COARSE_IMAGE = np.random.default_rng(0).integers(0, 256, (3, 5, 3), np.uint8)
UPRIGHT = cv2.resize(COARSE_IMAGE, (160, 96))


def write_tagged_clip(path, image, tag_stream):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 5, {"crf": "10"})
        stream.codec_context.height, stream.codec_context.width = image.shape[:2]
        tag_stream(stream)
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
        container.mux(stream.encode(frame) + stream.encode())
    return path


def read_upright_frame(path, **options):
    frame = next(VideoFile(path, VideoOptions(**options)).read_frames(5))
    assert frame.size == (160, 96)
    assert np.abs(frame.image.astype(int) - UPRIGHT).mean() < 5
    return frame


@pytest.mark.parametrize("hflip", [False, True])
@pytest.mark.parametrize("vflip", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_every_display_matrix_gives_the_upright_frame(tmp_path, degrees, hflip, vflip):
    """A player rotates counterclockwise, then flips."""
    stored = np.rot90(UPRIGHT[:: -1 if vflip else 1, :: -1 if hflip else 1], -degrees // 90)
    clip = write_tagged_clip(
        tmp_path / "a.mp4",
        stored,
        lambda stream: stream.set_display_rotation(degrees, hflip=hflip, vflip=vflip),
    )
    assert not read_upright_frame(clip).is_rotation_fixed


def test_oblique_display_matrix_is_applied(tmp_path):
    stored = cv2.warpAffine(UPRIGHT, cv2.getRotationMatrix2D((79.5, 47.5), -20, 1), (160, 96))
    clip = write_tagged_clip(tmp_path / "a.mp4", stored, lambda s: s.set_display_rotation(20))
    image = next(VideoFile(clip).read_frames(5)).image
    assert np.abs(image.astype(int) - UPRIGHT)[28:68, 40:120].mean() < 5


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "h264"])
@pytest.mark.parametrize(("size", "aspect"), [((80, 96), 2), ((160, 48), 0.5)])
def test_tagged_pixel_aspect_is_applied(tmp_path, suffix, size, aspect):
    def tag_stream(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)

    clip = write_tagged_clip(tmp_path / f"a.{suffix}", cv2.resize(UPRIGHT, size), tag_stream)
    read_upright_frame(clip)
    assert next(VideoFile(clip, VideoOptions(pixel_aspect=1)).read_frames(5)).size == size


def test_options_correct_an_untagged_file_and_mark_its_frames(tmp_path):
    stored = cv2.resize(np.rot90(UPRIGHT), (48, 160))
    clip = write_clip(tmp_path / "a.mp4", [stored])
    frame = read_upright_frame(clip, rotation="-270", pixel_aspect="2:1")
    assert (frame.is_rotation_fixed, frame.is_aspect_fixed) == (True, True)


@pytest.mark.parametrize(
    "fields", [{"rotation": 45}, {"frame_rate": "1/0"}, {"pixel_aspect": "nan"}, {"video_track": 0}]
)
def test_invalid_option_is_named(fields):
    with pytest.raises(ClasspulseError, match=next(iter(fields))):
        VideoOptions.parse_fields(fields)


@given(
    st.builds(
        Transform, st.sampled_from([0, 90, 180, 270]), st.sampled_from([0.5, 1, 2]), st.booleans()
    ),
    st.integers(0, 20),
    st.integers(0, 20),
)
def test_regions_of_a_transformed_frame_match_its_image(transform, left, top):
    frame = Frame(0, UPRIGHT).apply_transform(transform)
    reference, region = Frame(0, frame.image), (2 * left, 2 * top, 2 * left + 50, 2 * top + 40)
    actual = frame.resize_region(region, (30, 20)).astype(int)
    assert np.abs(actual - reference.resize_region(region, (30, 20))).mean() < 2
    thumbnail = frame.to_grayscale((16, 12)).astype(int)
    assert np.abs(thumbnail - reference.to_grayscale((16, 12))).mean() < 2
