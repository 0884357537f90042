"""Counts raised hands per region of the class."""

import numpy as np

from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.boxes import compute_box_centers

ROW_NAMES = ("far", "near")
COLUMN_NAMES = ("left", "middle", "right")
HALF_NAMES = ("left", "right")
UNLOCATED = "unlocated"
MIN_STUDENTS_PER_REGION = 3


def assign_regions(boxes: np.ndarray) -> list[str]:
    """Return each student's region. Regions are quantiles, so that none identifies a single seat.

    `boxes`: (students, 4), x1 y1 x2 y2. `far` is the top of the image and `near` its bottom.
    """
    student_count = len(boxes)
    if student_count < len(HALF_NAMES) * MIN_STUDENTS_PER_REGION:
        return [UNLOCATED] * student_count
    x, y = compute_box_centers(boxes).T
    if student_count < len(ROW_NAMES) * len(COLUMN_NAMES) * MIN_STUDENTS_PER_REGION:
        names = np.take(HALF_NAMES, _assign_quantiles(x, len(HALF_NAMES)))
    else:
        rows, columns = _assign_quantiles(y, len(ROW_NAMES)), np.zeros(student_count, int)
        for row in range(len(ROW_NAMES)):
            columns[rows == row] = _assign_quantiles(x[rows == row], len(COLUMN_NAMES))
        cells = zip(rows, columns, strict=True)
        names = np.array([f"{ROW_NAMES[row]}_{COLUMN_NAMES[column]}" for row, column in cells])
    return names.tolist()


def add_unlocated_hands(interval: Interval, hand_count: float) -> None:
    """Add hands whose region is unknown, so that `hand_map` sums to the started instances."""
    if hand_count > 0:
        hand_map = interval.hand_map or {}
        interval.hand_map = hand_map | {UNLOCATED: hand_map.get(UNLOCATED, 0.0) + hand_count}


def _assign_quantiles(values: np.ndarray, quantile_count: int) -> np.ndarray:
    return values.argsort().argsort() * quantile_count // len(values)
