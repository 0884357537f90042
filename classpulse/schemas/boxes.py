"""Geometry of boxes (..., 4) as x1, y1, x2, y2. Two box arguments broadcast against each other."""

from collections.abc import Sequence

import numpy as np

_MIN_UNION_AREA = 1e-12


def _compute_areas(top_left: np.ndarray, bottom_right: np.ndarray) -> np.ndarray:
    sides = np.maximum(bottom_right - top_left, 0)
    return sides[..., 0] * sides[..., 1]


def compute_box_sizes(boxes: np.ndarray) -> np.ndarray:
    """Return the square root of each box's area, a person size that changes little with pose."""
    return np.sqrt(_compute_areas(boxes[..., :2], boxes[..., 2:]))


def compute_box_centers(boxes: np.ndarray) -> np.ndarray:
    """Return (..., 2) as x, y."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def compute_intersection_areas(boxes_a: np.ndarray, boxes_b: np.ndarray) -> np.ndarray:
    top_left = np.maximum(boxes_a[..., :2], boxes_b[..., :2])
    return _compute_areas(top_left, np.minimum(boxes_a[..., 2:], boxes_b[..., 2:]))


def compute_iou(boxes_a: np.ndarray, boxes_b: np.ndarray) -> np.ndarray:
    intersection = compute_intersection_areas(boxes_a, boxes_b)
    union = compute_box_sizes(boxes_a) ** 2 + compute_box_sizes(boxes_b) ** 2 - intersection
    return intersection / np.maximum(union, _MIN_UNION_AREA)


def is_center_in_polygons(
    boxes: np.ndarray, polygons: Sequence[Sequence[tuple[float, float]]]
) -> np.ndarray:
    """Return (N,) bool: whether a box's center is in any polygon, by the even-odd rule.

    `boxes` (N, 4) and the x, y vertices of `polygons` must have the same unit.
    """
    inside = np.zeros(len(boxes), bool)
    for polygon in polygons:
        x, y = compute_box_centers(boxes).T[:, :, None]
        x1, y1 = np.array(polygon).T
        x2, y2 = np.roll(x1, 1), np.roll(y1, 1)
        left_of_edge = ((y - y1) * (x2 - x1) > (x - x1) * (y2 - y1)) == (y2 > y1)
        inside |= (((y1 > y) != (y2 > y)) & left_of_edge).sum(axis=1) % 2 == 1
    return inside
