"""Perception with the real detector, on images of real people."""

from itertools import islice

import cv2
import numpy as np
import pytest

from classpulse.perception.detection.matching import compute_containment_matrix
from classpulse.perception.stage import Perception
from classpulse.schemas.settings import Settings
from classpulse.video.files import VideoFile
from classpulse.video.frames import Frame
from tests.media import PERSON_COUNT, create_people_image

LECTURE_HALL_HEAD_COUNT = 89
"""Visible heads at 1.4 s, model-labelled on enlarged crops. About ten are mostly occluded."""


@pytest.fixture(scope="module")
def perception():
    return Perception(Settings())


def track_images(perception, images):
    return list(perception.track_frames(Frame(n / 5, image) for n, image in enumerate(images)))


def test_people_are_tracked_with_keypoints_and_appearance_scores(perception):
    frames = track_images(perception, [create_people_image()] * 4)
    assert [sorted(frame.tracks) for frame in frames] == [list(range(1, PERSON_COUNT + 1))] * 4
    last = frames[-1]
    assert last.appearance_scores.shape == (PERSON_COUNT, 8)
    shoulders, hips = last.keypoints[:, 5], last.keypoints[:, 11]
    assert (last.boxes[:, 1] < shoulders[:, 1]).all() and (shoulders[:, 1] < hips[:, 1]).all()


@pytest.mark.parametrize("gray_level", [0, 30, 114, 255])
def test_a_blank_or_dark_image_has_no_tracks(perception, gray_level):
    image = np.random.default_rng(0).normal(gray_level, 4 * (gray_level == 30), (720, 1280, 3))
    frames = track_images(perception, [image.astype(np.uint8)] * 3)
    assert not any(len(frame.tracks) for frame in frames)


def test_cameras_in_one_batch_are_tracked_independently(perception):
    first, second = perception.create_camera_state(), perception.create_camera_state()
    image, two_people = create_people_image(), create_people_image().copy()
    two_people[:, 420:] = 128
    for step in range(3):
        batch = [(first, Frame(step / 5, image)), (second, Frame(step / 5, two_people))]
        assert [len(frame.tracks) for frame in perception.process_batch(batch)] == [PERSON_COUNT, 2]


def test_a_person_who_enters_outside_the_roi_is_tracked_within_two_seconds(perception):
    small = cv2.resize(create_people_image(), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    before = np.full((720, 1280, 3), 128, np.uint8)
    before[360:, :200] = small[:, :200]
    after = before.copy()
    after[:360, -200:] = small[:, :200]
    frames = track_images(perception, [before] * 6 + [after] * 10)
    assert (len(frames[5].tracks), len(frames[-1].tracks)) == (2, 4)


def test_a_resolution_change_starts_a_scene_with_new_ids(perception):
    image = create_people_image()
    frames = track_images(perception, [image] * 2 + [image[::2, ::2].copy()] * 2)
    scenes = [(frame.scene, frame.size) for frame in frames[1:3]]
    assert scenes == [(0, (1280, 720)), (1, (640, 360))]
    assert len({*frames[0].tracks, *frames[-1].tracks}) == 2 * PERSON_COUNT


@pytest.fixture(scope="module")
def lecture_hall_track_count(perception, real_data):
    frames = VideoFile(real_data / "videos" / "lecture-hall-1080p.mp4").read_frames(5)
    *_, last = perception.track_frames(islice(frames, 8))
    return len(last.tracks)


@pytest.mark.xfail(
    strict=True, raises=AssertionError, reason="occluded students in the far rows are not detected"
)
def test_everyone_in_a_lecture_hall_is_tracked(lecture_hall_track_count):
    assert lecture_hall_track_count == pytest.approx(LECTURE_HALL_HEAD_COUNT, abs=10)


def test_lecture_hall_recall_does_not_regress(lecture_hall_track_count):
    assert lecture_hall_track_count >= 35


def test_a_dark_shrub_is_never_tracked(perception, real_data):
    video = VideoFile(real_data / "tracking" / "tud-stadtmitte.mp4")
    boxes = np.concatenate([frame.boxes for frame in perception.track_frames(video.read_frames(5))])
    shrub = np.float32([[95, 20, 185, 200]])  # everyone who passes it extends far below this box
    assert len(boxes) > 150
    assert (compute_containment_matrix(boxes, shrub) > 0.8).sum() == 0
