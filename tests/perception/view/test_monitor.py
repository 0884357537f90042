"""The view checks inside the perception stage, with the real detector."""

from itertools import islice

import cv2
import numpy as np
import pytest

from classpulse.perception.stage import Perception
from classpulse.schemas.settings import Settings
from classpulse.video.files import VideoFile
from classpulse.video.frames import Frame
from tests.media import PERSON_COUNT, create_people_image
from tests.perception.builders import collect_messages

BLACK = np.zeros((720, 1280, 3), np.uint8)


@pytest.fixture(scope="module")
def perception():
    return Perception(Settings())


@pytest.fixture(scope="module")
def classroom_images(real_data):
    frames = VideoFile(real_data / "videos/classroom-cctv-352p.mp4").read_frames(5)
    return [frame.image for frame in islice(frames, 5)]


@pytest.fixture(scope="module")
def classroom(perception, classroom_images):
    return track_images(perception, classroom_images[:1])[0]


def create_frames(images):
    return [Frame(n / 5, np.ascontiguousarray(image)) for n, image in enumerate(images)]


def track_images(perception, images):
    return list(perception.track_frames(create_frames(images)))


def test_a_blackout_is_flagged_and_the_tracks_resume_after_it(perception):
    people = create_people_image()
    frames = track_images(perception, [BLACK] * 2 + [people] * 8 + [BLACK] * 5 + [people] * 5)
    states = [(frames[n].flags, len(frames[n].tracks)) for n in (0, 9, 10, 14, 15)]
    dark, usable = ({"image_dark"}, 0), (set(), PERSON_COUNT)
    assert states == [dark, usable, dark, dark, usable]
    assert set(frames[9].tracks) == set(frames[15].tracks)
    flags = [message.span.flags for message in collect_messages(frames)]
    assert flags == [["image_dark"], [], ["image_dark"], []]


def test_the_detector_does_not_run_on_an_unusable_image():
    class CountingEstimator:
        batch_size, input_count = 1, 0

        def estimate_poses(self, inputs):
            self.input_count += len(list(inputs))
            return []

    estimator = CountingEstimator()
    frames = track_images(Perception(Settings(), estimator), [BLACK + 255] * 3)
    assert [frame.flags for frame in frames] == [{"image_washed_out"}] * 3
    assert estimator.input_count == 0


def test_a_freeze_is_flagged_from_its_start_in_a_file_and_after_3_s_live(
    perception, classroom_images
):
    images = classroom_images + classroom_images[-1:] * 17
    camera = perception.create_camera_state()
    live = perception.process_batch((camera, frame) for frame in create_frames(images))
    for frames, start in ((track_images(perception, images), 5), (live, 19)):
        assert [len(frame.tracks) == 0 for frame in frames] == [n >= start for n in range(22)]
        assert all(frame.flags == {"image_frozen"} for frame in frames[start:])


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
def test_an_untagged_rotation_gives_the_upright_result(
    perception, classroom_images, classroom, quarter_turns
):
    (frame,) = track_images(perception, [np.rot90(classroom_images[0], quarter_turns)])
    assert (frame.transform, frame.size) == ((90 * quarter_turns, 1), classroom.size)
    assert len(frame.tracks) == pytest.approx(len(classroom.tracks), abs=1)
    assert not frame.flags


def test_the_rotation_is_found_when_people_enter_an_empty_room(perception):
    empty = np.full_like(BLACK, 128)
    empty[200:500, 100:300] = 40
    frames = track_images(perception, [empty] * 5 + [np.rot90(create_people_image(), 2)])
    assert (frames[-1].transform, len(frames[-1].tracks)) == ((180, 1), PERSON_COUNT)


@pytest.mark.parametrize(("size", "pixel_aspect"), [((320, 352), 2), ((640, 176), 0.5)])
def test_an_untagged_pixel_aspect_is_corrected(
    perception, classroom_images, classroom, size, pixel_aspect
):
    squeezed = cv2.resize(classroom_images[0], size, interpolation=cv2.INTER_AREA)
    (frame,) = track_images(perception, [squeezed])
    assert (frame.transform, frame.size) == ((0, pixel_aspect), classroom.size)
    assert len(frame.tracks) == pytest.approx(len(classroom.tracks), abs=2)


def test_explicit_settings_are_not_overridden(perception, classroom_images):
    (frame,) = create_frames([classroom_images[0][::-1, ::-2]])
    frame.is_rotation_fixed = frame.is_aspect_fixed = True
    assert next(perception.track_frames([frame])).transform == (0, 1)


def test_a_square_crop_is_not_stretched(perception, classroom_images):
    assert track_images(perception, [classroom_images[0][:, 150:490]])[0].transform == (0, 1)


def test_a_simulated_ceiling_fisheye_is_unreadable(perception, classroom_images):
    panorama = np.rot90(np.hstack([classroom_images[0]] * 2), -1).copy()
    flags = cv2.WARP_INVERSE_MAP | cv2.WARP_FILL_OUTLIERS | cv2.INTER_LINEAR
    (frame,) = track_images(
        perception, [cv2.warpPolar(panorama, (900, 900), (450, 450), 450, flags)]
    )
    assert (frame.flags, frame.transform) == ({"unreadable_view"}, (0, 1))


@pytest.mark.parametrize("bezel_pixels", [0, 4])
def test_people_on_a_screen_are_not_tracked(perception, classroom_images, classroom, bezel_pixels):
    image = classroom_images[0].copy()
    image[8 - bezel_pixels : 116 + bezel_pixels, 440 - bezel_pixels : 632 + bezel_pixels] = 15
    image[8:116, 440:632] = cv2.resize(image[110:330, 100:490], (192, 108))
    (frame,) = track_images(perception, [image])
    assert not ((frame.boxes[:, 0] > 435) & (frame.boxes[:, 3] < 122)).any()
    assert len(frame.tracks) == pytest.approx(len(classroom.tracks), abs=2)
