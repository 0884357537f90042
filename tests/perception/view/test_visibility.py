"""Dark, washed-out and covered images, without the detector."""

import cv2
import numpy as np
import pytest

from classpulse.perception.scheduling.scene_cuts import GRAYSCALE_SIZE
from classpulse.perception.view.visibility import VisibilityChecker, has_image_circle
from classpulse.video.files import VideoFile
from tests.perception.view.images import create_room_image, draw_clock

ROOM = create_room_image()
NOISE = np.random.default_rng(0).normal(0, 6, ROOM.shape)


@pytest.mark.parametrize("has_clock", [False, True])
@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (ROOM * 0, "image_dark"),
        (ROOM * 0.05 + 30 + NOISE, "image_dark"),
        (ROOM * 0.06 + 235, "image_washed_out"),
        (ROOM + 190.0, "image_washed_out"),
        (NOISE + 120, "image_covered"),
        (cv2.GaussianBlur(ROOM, None, 40) + np.linspace(-40, 40, ROOM.shape[1]), "image_covered"),
        (ROOM, None),
        (ROOM * 0.3, None),
        (ROOM + 70.0, None),
    ],
)
def test_fault_names_the_cause(image, expected, has_clock):
    image = image.clip(0, 255).astype(np.uint8)
    assert (
        VisibilityChecker().find_fault(0, draw_clock(image, 0) if has_clock else image) == expected
    )


@pytest.mark.parametrize(("hidden_fraction", "expected"), [(0.3, None), (0.8, "image_covered")])
def test_partial_cover_lasts_until_it_is_removed(hidden_fraction, expected):
    checker, covered = VisibilityChecker(), ROOM.copy()
    covered[:, : round(hidden_fraction * ROOM.shape[1])] = 90
    timeline = [(0, ROOM), (1, covered), (60, covered), (600, covered), (601, ROOM)]
    assert [checker.find_fault(*item) for item in timeline] == [None, *[expected] * 3, None]


def test_a_disc_is_an_image_circle_and_a_letterbox_is_not():
    disc = cv2.circle(np.zeros_like(ROOM), (256, 144), 150, 1, -1)
    letterbox = cv2.rectangle(np.zeros_like(ROOM), (40, 30), (470, 260), 1, -1)
    assert [has_image_circle(ROOM * mask) for mask in (disc, letterbox, 1)] == [True, False, False]


def test_real_videos_are_usable_including_overexposed_and_empty_rooms(real_data):
    for path in (real_data / "videos").iterdir():
        grayscale = next(VideoFile(path).read_frames(5)).to_grayscale(GRAYSCALE_SIZE)
        assert VisibilityChecker().find_fault(0, grayscale) is None, path.name
        assert not has_image_circle(grayscale), path.name
