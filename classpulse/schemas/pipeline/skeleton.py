"""The 17-joint COCO skeleton, and the tracked people of one analysed frame."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]
type FeatureKind = Literal["none", "appearance_scores", "hand_joints"]
"""Which per-person features accompany the skeleton."""

JOINTS = (
    "nose",
    *(
        f"{side}_{part}"
        for part in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)
BONES = (
    *((0, 1), (0, 2), (1, 2), (1, 3), (2, 4), (3, 5), (4, 6)),  # head and neck
    *((5, 6), (5, 7), (7, 9), (6, 8), (8, 10)),  # shoulders and arms
    *((5, 11), (6, 12), (11, 12), (11, 13), (13, 15), (12, 14), (14, 16)),  # trunk and legs
)
# The index of each joint's counterpart in a horizontally flipped image.
MIRRORED_JOINTS = (0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15)

SCENE_CUT = "scene_cut"
CAMERA_MOVING = "camera_moving"
SIMULATED = "simulated"
LOOPED_FILE = "looped_file"
TOO_MANY_PEOPLE = "too_many_people"

_MIN_KNEE_CONFIDENCE = 0.8


def compute_thigh_drop(keypoints: np.ndarray) -> np.ndarray:
    """Return (N,): the vertical distance from hips to knees, in torso lengths.

    `keypoints` is (N, 17, 3). The result is about 0.7 for a standing person, smaller as the thighs
    point forward, and NaN if the knees are not visible.
    """
    shoulders, hips, knees = (keypoints[:, left : left + 2].mean(axis=1) for left in (5, 11, 13))
    torso = np.maximum((hips - shoulders)[:, 1], 1e-3)
    return np.where(knees[:, 2] > _MIN_KNEE_CONFIDENCE, (knees - hips)[:, 1] / torso, np.nan)


@dataclass(frozen=True)
class TrackedFrame:
    """The people in one frame of one camera, in pixels of the upright source frame.

    A track id is never reused by the same source, even after a scene cut.
    """

    t: float
    """Seconds: Unix time for a live camera, offset for a file."""
    size: tuple[int, int]
    """Width and height."""
    tracks: NDArray[np.int64]
    """(N,) ids."""
    boxes: Floats
    """(N, 4) as x1, y1, x2, y2."""
    keypoints: Floats
    """(N, 17, 3) as x, y, confidence."""
    appearance_scores: Floats | None = None
    """(N, C) log-probabilities; None if the source has no pixels or no appearance head."""
    hand_joints: Floats | None = field(default=None, kw_only=True)
    """(N, HAND_JOINT_COLUMNS): both hands, from a whole-body pose model."""
    scene: int = 0
    """Incremented when the view changes, which resets tracks and seats."""
    flags: frozenset[str] = frozenset()
    """Quality warnings, which are propagated to the interval."""
    received: float | None = None
    """Unix time at which a live frame reached the service."""
    transform: tuple[int, float] = (0, 1.0)
    """The inferred clockwise rotation and pixel aspect that were applied to the decoded frame."""

    def __post_init__(self) -> None:
        if self.appearance_scores is not None and self.hand_joints is not None:
            raise ValueError("appearance_scores and hand_joints are mutually exclusive")

    @property
    def feature_kind(self) -> FeatureKind:
        if self.hand_joints is not None:
            return "hand_joints"
        return "none" if self.appearance_scores is None else "appearance_scores"

    @property
    def features(self) -> Floats | None:
        """The array that `feature_kind` names."""
        return self.appearance_scores if self.hand_joints is None else self.hand_joints
