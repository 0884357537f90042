"""Geometric rules for two postures that are too rare in the real data for a network to learn."""

import numpy as np

from classpulse.schemas.pipeline.messages import BOX, KEYPOINTS, RISE
from classpulse.schemas.pipeline.skeleton import compute_thigh_drop

_MAX_SEATED_THIGH_DROP = 0.52  # in torso lengths
_MAX_SEATED_ASPECT = 1.15  # box height over width
_MAX_SEATED_RISE = 0.5  # in shoulder widths
_MIN_JOINT_CONFIDENCE = 0.7
_MIN_WRIST_HEIGHT = 0.75  # above the nose, in nose-to-neck distances
_MIN_NOSE_HEIGHT = 0.05  # above the neck, in box heights


def detect_unambiguous_postures(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two (N,) masks: clearly seated, and clearly raising exactly one hand.

    `rows` is (N, columns): one window frame per person.
    """
    joints = rows[:, KEYPOINTS].reshape(-1, 17, 3)
    return _is_seated(rows, joints), _is_one_hand_raised(joints)


def _is_seated(rows: np.ndarray, joints: np.ndarray) -> np.ndarray:
    width, height = (rows[:, BOX][:, 2:] - rows[:, BOX][:, :2]).T
    low_box = height < _MAX_SEATED_ASPECT * width
    thighs_forward = compute_thigh_drop(joints) < _MAX_SEATED_THIGH_DROP
    return (low_box | thighs_forward) & (rows[:, RISE] < _MAX_SEATED_RISE)


def _is_one_hand_raised(joints: np.ndarray) -> np.ndarray:
    """Require a lowered second wrist and an upright head, to exclude stretching and sleeping."""
    y, confident = joints[..., 1], joints[..., 2] > _MIN_JOINT_CONFIDENCE
    nose, wrists = y[:, :1], y[:, 9:11]
    neck = y[:, 5:7].mean(axis=1, keepdims=True)
    nose_height = neck - nose
    arm_visible = confident[:, 9:11] & confident[:, 7:9]
    raised = (wrists < nose - _MIN_WRIST_HEIGHT * nose_height) & arm_visible
    lowered = wrists > neck
    head_upright = confident[:, 0] & (nose_height[:, 0] > _MIN_NOSE_HEIGHT)
    return (raised & lowered[:, ::-1]).any(axis=1) & head_upright
