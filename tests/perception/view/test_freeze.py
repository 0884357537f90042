"""Frozen and still images, raw and through a lossy encoder, without the detector."""

import cv2
import numpy as np
import pytest

from classpulse.perception.scheduling.scene_cuts import GRAYSCALE_SIZE
from classpulse.perception.view.freeze import FreezeDetector
from classpulse.video.files import VideoFile
from tests.media import write_clip
from tests.perception.view.images import create_room_image, draw_clock

FPS = 5
ROOM = create_room_image()
PEOPLE = np.float32([[left, 0.4, left + 0.1, 0.7] for left in (0.1, 0.3, 0.5, 0.7)])


def create_motion(seconds, people=PEOPLE):
    images = [ROOM.copy() for _ in range(seconds * FPS)]
    for index, image in enumerate(images):
        for left, top, right, bottom in (people * np.tile(GRAYSCALE_SIZE, 2)).astype(int):
            image[top:bottom, left:right] = np.roll(ROOM[top:bottom, left:right], 4 * index, 0)
    return images


def add_noise(image, seconds):
    noise = np.random.default_rng(0).normal(0, 3, (7, *image.shape))
    images = list((image + noise).clip(0, 255).astype(np.uint8))
    return [images[index % len(images)] for index in range(seconds * FPS)]


def encode_images(images, directory):
    colored = (cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) for image in images)
    path = write_clip(directory / "clip.mp4", colored, fps=FPS, keyframe_interval=2 * FPS)
    return [frame.to_grayscale(GRAYSCALE_SIZE) for frame in VideoFile(path).read_frames(FPS)]


def list_frozen_times(images, people=PEOPLE, fps=FPS):
    detector = FreezeDetector()
    detector.person_boxes = people
    return [n / fps for n, image in enumerate(images) if detector.observe_frame(n / fps, image)]


@pytest.mark.parametrize("is_encoded", [False, True])
@pytest.mark.parametrize("has_clock", [False, True])
def test_a_freeze_is_flagged_within_four_seconds_and_until_it_ends(tmp_path, is_encoded, has_clock):
    motion = create_motion(2)
    images = motion + motion[-1:] * 6 * FPS + motion
    images = [draw_clock(x, n / FPS) if has_clock else x for n, x in enumerate(images)]
    times = list_frozen_times(encode_images(images, tmp_path) if is_encoded else images)
    assert times[0] < 6
    assert times == [n / FPS for n in range(round(times[0] * FPS), 8 * FPS)]


def test_a_class_that_becomes_still_is_not_frozen_while_there_is_sensor_noise():
    motion = create_motion(2)
    assert list_frozen_times(motion + add_noise(motion[-1], 20)) == []


def test_a_still_class_is_not_frozen_if_only_key_frames_differ():
    key_frames = add_noise(ROOM, 1)
    assert list_frozen_times([image for image in key_frames for _ in range(10 * FPS)]) == []


def test_the_last_moving_person_may_stop_among_motionless_ones():
    motion = create_motion(2, PEOPLE[:1])
    assert list_frozen_times(motion + motion[-1:] * 10 * FPS) == []


def test_a_photograph_is_analysed_for_15_seconds():
    assert list_frozen_times([ROOM] * 17 * FPS)[0] == pytest.approx(15, abs=0.5)


def test_a_camera_at_one_frame_per_second_may_repeat_between_key_frames():
    assert list_frozen_times([ROOM] * 45, fps=1) == []


def test_an_emptied_room_is_frozen_only_after_two_minutes_of_repeats():
    motion = create_motion(2)
    times = list_frozen_times(motion + motion[-1:] * 125 * FPS, people=PEOPLE[:0])
    assert times[0] == pytest.approx(122, abs=0.5)
