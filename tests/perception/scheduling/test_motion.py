"""Motion-based skipping, with a fake estimator that detects bright rectangles."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classpulse.perception.stage import Perception
from classpulse.schemas.settings import Settings
from classpulse.video.frames import Frame
from tests.perception.builders import make_detections

SEATS = [(150 + 200 * column, 400 + 200 * row) for row in range(3) for column in range(8)]


class RectangleEstimator:
    def __init__(self, batch_size=2):
        self.batch_size, self.pixel_count = batch_size, 0

    def estimate_poses(self, inputs):
        return list(map(self._detect_rectangles, inputs))

    def _detect_rectangles(self, detector_input):
        image = detector_input.render_image()
        assert image.shape[:2] == detector_input.shape
        self.pixel_count += image[..., 0].size
        _, _, stats, _ = cv2.connectedComponentsWithStats((image[..., 1] > 150).view(np.uint8))
        boxes = np.float32(stats[1:, :4])
        boxes[:, 2:] += boxes[:, :2]
        return detector_input.to_frame_coordinates(make_detections(boxes, 0.9))


def draw_room(*, hands=(), shifted=(), extra_positions=()):
    """`hands` and `shifted` are indices into SEATS."""
    image = np.full((1080, 1920, 3), 100, np.uint8)
    for index, (x, y) in enumerate([*SEATS, *extra_positions]):
        x += 30 * (index in shifted)
        image[y : y + 80, x : x + 60] = 200
        if index in hands:
            image[y - 30 : y, x + 44 : x + 60] = 200
    return image


def track_images(images, batch_size=2, **options):
    """Return the tracked frames, and the number of input pixels that the estimator processed."""
    estimator = RectangleEstimator(batch_size)
    perception = Perception(Settings(device="cpu", **options), estimator)
    frames = list(perception.track_frames(Frame(n / 5, image) for n, image in enumerate(images)))
    return frames, estimator.pixel_count


def test_a_static_room_costs_a_fraction_of_the_pixels_and_stays_tracked():
    frames, pixel_count = track_images([draw_room()] * 50, exact=False)
    _, exact_pixel_count = track_images([draw_room()] * 50, exact=True)
    assert {len(frame.tracks) for frame in frames} == {len(SEATS)}
    assert pixel_count < 0.2 * exact_pixel_count


@pytest.mark.parametrize("start", [11, 12, 13])
@pytest.mark.parametrize("others_move", [False, True])
def test_a_one_second_hand_in_the_back_row_is_detected_in_four_of_five_frames(start, others_move):
    images = [
        draw_room(
            hands=[3] * (start <= n < start + 5),
            shifted=range(8, 24) if others_move and n % 3 else (),
        )
        for n in range(19)
    ]
    hand_counts = [(frame.boxes[:, 1] < 380).sum() for frame in track_images(images)[0]]
    assert sum(hand_counts[start : start + 5]) >= 4
    assert not any(hand_counts[:start]) and not hand_counts[-1] * (start < 13)


@pytest.mark.parametrize("position", [(60, 20), (260, 500)], ids=["outside the ROI", "in an aisle"])
def test_a_person_who_enters_is_tracked_within_1500_ms(position):
    frames, _ = track_images([draw_room()] * 12 + [draw_room(extra_positions=[position])] * 7)
    assert (len(frames[11].tracks), len(frames[-1].tracks)) == (len(SEATS), len(SEATS) + 1)


@settings(max_examples=8)
@given(st.lists(st.sets(st.integers(0, 23), max_size=3), min_size=3, max_size=6), st.booleans())
def test_results_do_not_depend_on_the_batch_size_and_converge_to_exact(hand_sets, exact):
    images = [image for hands in hand_sets for image in [draw_room(hands=hands)] * 3]
    unbatched, batched = (track_images(images, size, exact=exact)[0] for size in (1, 7))
    for first, second in zip(unbatched, batched, strict=True):
        assert (first.tracks == second.tracks).all() and (first.boxes == second.boxes).all()
    actual, expected = unbatched[-1], track_images(images, exact=True)[0][-1]
    boxes = (frame.boxes[frame.tracks.argsort()] for frame in (actual, expected))
    np.testing.assert_allclose(*boxes, atol=3)


def test_a_flickering_screen_does_not_trigger_repeated_full_frame_passes():
    screen_on = draw_room()
    screen_on[20:120, 300:1500] = 140
    _, flickering_pixel_count = track_images([draw_room(), screen_on, screen_on] * 15)
    _, static_pixel_count = track_images([draw_room()] * 45)
    assert flickering_pixel_count < 1.5 * static_pixel_count
