import numpy as np

from classpulse.models.skeleton.posture_rules import detect_unambiguous_postures
from classpulse.schemas.pipeline.messages import (
    BOX,
    FEATURES,
    OBSERVED,
    RISE,
)


def make_windows(count):
    windows = np.random.default_rng(0).random((count, 16, FEATURES.start)).astype(np.float32)
    windows[..., BOX], windows[..., OBSERVED] = [0.1, 0.1, 0.3, 0.3], 1
    return windows


def test_low_box_is_seated_unless_above_its_seated_level():
    windows = make_windows(3)
    windows[..., 2:51:3] = 0  # no joint is visible
    windows[1, :, BOX.stop - 1] = 0.5
    windows[:, :, RISE] = [[0], [0], [1.2]]
    assert detect_unambiguous_postures(windows[:, -1])[0].tolist() == [True, False, False]


def test_one_wrist_above_the_head_is_a_raised_hand_but_two_are_not():
    windows = make_windows(3)
    windows[..., 1:51:3], windows[..., 2:51:3] = 0.6, 1  # y and confidence of all joints
    windows[..., 1] = 0.4  # y of the nose
    windows[..., 28], windows[..., 31] = [[0.1], [0.1], [0.45]], [[0.9], [0.1], [0.9]]  # wrists
    assert detect_unambiguous_postures(windows[:, -1])[1].tolist() == [True, False, False]
