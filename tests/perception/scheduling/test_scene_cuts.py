import cv2
import numpy as np

from classpulse.perception.scheduling.scene_cuts import SceneCutDetector
from classpulse.video.frames import Frame


def create_texture(seed, width=640):
    noise = np.random.default_rng(seed).integers(0, 256, (27, width * 3 // 40, 3), np.uint8)
    return cv2.resize(noise, (width, 360), interpolation=cv2.INTER_CUBIC)


def observe_images(images):
    """Omits the first observation, which always starts a scene."""
    detector = SceneCutDetector()
    return [detector.observe_frame(Frame(n / 5, image)) for n, image in enumerate(images)][1:]


def test_a_cut_starts_one_new_scene():
    observations = observe_images([create_texture(0)] * 10 + [create_texture(1)] * 10)
    assert [set(item.flags) for item in observations if item.is_new_scene] == [{"scene_cut"}]


def test_a_slow_pan_is_flagged_as_camera_motion():
    panorama = create_texture(0, 960)
    observations = observe_images(panorama[:, 2 * n : 2 * n + 640] for n in range(40))
    assert {flag for item in observations for flag in item.flags} == {"camera_moving"}


def test_dimming_and_partial_occlusion_start_no_scene():
    image, occluded = create_texture(0), create_texture(0)
    occluded[:, 100:400] = create_texture(1)[:, 100:400]
    observations = observe_images([image, image // 3, image, occluded, image])
    assert not any(item.is_new_scene for item in observations)
