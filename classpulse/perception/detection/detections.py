"""The people detected in one image, and the score thresholds that apply to them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from classpulse.schemas.pipeline.skeleton import Floats

HIGH_CONFIDENCE = 0.3
"""A detection with a higher score can start a track."""
LOW_CONFIDENCE = 0.1
"""A detection with a higher score can continue a track."""
MAX_PEOPLE = 300
"""Detections per frame. Beyond this count, those with the lowest scores are dropped."""
MIN_CROWD_SIZE = 12
"""A room with at least this many detected people counts as crowded."""


@dataclass(frozen=True)
class Detections:
    """Parallel arrays with one row per person. Indexing selects rows; `+` concatenates them."""

    boxes: Floats
    """(N, 4) as x1, y1, x2, y2."""
    scores: Floats
    """(N,) in 0-1."""
    keypoints: Floats
    """(N, 17, 3) as x, y, confidence."""
    appearance_scores: Floats | None = None
    """(N, C) from the appearance head, if the estimator has one."""
    hand_joints: Floats | None = None
    """(N, HAND_JOINT_COLUMNS) from a whole-body pose model. Never set with `appearance_scores`."""

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray | slice) -> Detections:
        arrays: list[Any] = [
            None if array is None else array[rows] for array in vars(self).values()
        ]
        return Detections(*arrays)

    def __add__(self, other: Detections) -> Detections:
        arrays: list[Any] = [
            None if first is None else np.concatenate([first, second])
            for first, second in zip(vars(self).values(), vars(other).values(), strict=True)
        ]
        return Detections(*arrays)
