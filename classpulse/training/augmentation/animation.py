"""Window augmentation, and windows made from single frames with the motion of real tracks."""

import numpy as np

from classpulse.schemas.pipeline.messages import (
    BOX,
    KEYPOINTS,
    OBSERVED,
    RISE,
    WINDOW_FPS,
    WINDOW_FRAMES,
)
from classpulse.schemas.pipeline.skeleton import MIRRORED_JOINTS, Floats

MAX_BOX_OFFSET = 0.3
"""As a fraction of the box's width or height."""
MIRROR_PROBABILITY = 0.5
FREEZE_PROBABILITY = 0.15
TRUNCATION_PROBABILITY = 0.3
LEADING_POSE_PROBABILITY = 0.15
_FRAME_INDICES = np.arange(WINDOW_FRAMES)


def animate_rows(rows: Floats, motion_windows: Floats) -> Floats:
    """Expand `rows` (N, columns) to windows (N, T, columns).

    Each row takes the gaps of its window in `motion_windows` (N, T, columns), and that window's
    offsets from its median.
    """
    observed = motion_windows[..., OBSERVED, None] > 0
    first_observed = np.take_along_axis(motion_windows, observed.argmax(1)[:, None], 1)
    filled = np.where(observed, motion_windows, first_observed)
    median = np.sort(filled, axis=1)[:, WINDOW_FRAMES // 2, None]
    offsets = filled - median
    windows = np.repeat(rows[:, None], WINDOW_FRAMES, axis=1)
    windows[..., KEYPOINTS] += offsets[..., KEYPOINTS]
    windows[..., 2 : KEYPOINTS.stop : 3] = windows[..., 2 : KEYPOINTS.stop : 3].clip(0, 1)
    box_offsets = (offsets[..., BOX] / _compute_extents(median)).clip(
        -MAX_BOX_OFFSET, MAX_BOX_OFFSET
    )
    windows[..., BOX] += box_offsets * _compute_extents(windows)
    windows[..., RISE] = motion_windows[..., RISE]
    return windows * observed


def _compute_extents(windows: Floats) -> Floats:
    """Return (N, T, 4): width, height, width and height of each box."""
    boxes = windows[..., BOX]
    return np.tile(np.maximum(boxes[..., 2:] - boxes[..., :2], 1e-3), 2)


def augment_windows(windows: Floats, rng: np.random.Generator) -> Floats:
    """Randomly mirror, freeze (a paused video) and truncate (a new track) `windows`.

    `windows`: (N, T, columns); it is modified.
    """
    count = len(windows)
    mirrored = rng.random(count) < MIRROR_PROBABILITY
    joints = windows[mirrored][..., KEYPOINTS].reshape(-1, WINDOW_FRAMES, 17, 3)
    joints = joints[:, :, MIRRORED_JOINTS]
    joints[..., 0] = 1 - joints[..., 0]
    windows[mirrored, :, KEYPOINTS] = joints.reshape(-1, WINDOW_FRAMES, KEYPOINTS.stop)
    windows[mirrored, :, BOX] = windows[mirrored][..., BOX][..., [2, 1, 0, 3]] * [-1, 1, -1, 1]

    last_observed = (windows[..., OBSERVED] > 0).cumsum(axis=1).argmax(axis=1)
    frozen = np.flatnonzero(rng.random(count) < FREEZE_PROBABILITY)
    windows[frozen] = windows[frozen, last_observed[frozen], None]
    starts = np.minimum(rng.integers(0, WINDOW_FRAMES - 2, count), last_observed)
    starts *= rng.random(count) < TRUNCATION_PROBABILITY
    return windows * (windows[..., OBSERVED] * (starts[:, None] <= _FRAME_INDICES))[..., None]


def replace_leading_poses(windows: Floats, rng: np.random.Generator) -> Floats:
    """Start some `windows` in another's pose, so that only the last second decides the class."""
    count = len(windows)
    ends = rng.integers(1, WINDOW_FRAMES - WINDOW_FPS + 1, count)
    ends *= rng.random(count) < LEADING_POSE_PROBABILITY
    shuffled = windows[rng.permutation(count)]
    both_observed = windows[..., OBSERVED] * shuffled[..., OBSERVED] > 0
    replaced = (ends[:, None] > _FRAME_INDICES) & both_observed
    windows[replaced, KEYPOINTS] = shuffled[replaced, KEYPOINTS]
    return windows
