import numpy as np
import pytest

from classpulse.schemas.pipeline.messages import FEATURES, KEYPOINTS, OBSERVED
from classpulse.training.augmentation.animation import animate_rows


def test_animated_row_keeps_its_pose_and_takes_jitter_and_gaps_from_the_motion_window():
    rng = np.random.default_rng(0)
    rows = np.full((1, FEATURES.start), 0.3, np.float32)
    motion_windows = rng.normal(0.7, 0.02, (1, 16, FEATURES.start)).astype(np.float32)
    rows[:, OBSERVED] = motion_windows[..., OBSERVED] = 1
    motion_windows[0, 5] = 0
    (window,) = animate_rows(rows, motion_windows)
    assert not window[5].any()
    joints = np.delete(window, 5, axis=0)[:, KEYPOINTS]
    assert (joints.mean(), joints.std()) == pytest.approx((0.3, 0.02), abs=0.006)
