"""Pairwise comparison and one-to-one matching of boxes. Boxes are (N, 4) as x1, y1, x2, y2."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from classpulse.schemas.boxes import compute_box_sizes, compute_intersection_areas, compute_iou
from classpulse.schemas.pipeline.skeleton import Floats

_UPPER_BODY_ASPECT_RATIO = 1.4  # height over width


def compute_iou_matrix(first: Floats, second: Floats) -> Floats:
    """Return the (N, M) intersection over union."""
    return compute_iou(first[:, None], second)


def compute_containment_matrix(inner: Floats, outer: Floats) -> np.ndarray:
    """Return the (N, M) fraction of each `inner` box's area that lies in each `outer` box."""
    inner_areas = np.maximum(compute_box_sizes(inner)[:, None] ** 2, 1e-6)
    return compute_intersection_areas(inner[:, None], outer) / inner_areas


def compute_union_box(boxes: Floats) -> Floats:
    """Return the (4,) smallest box that contains all `boxes`."""
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])


def crop_upper_bodies(boxes: Floats) -> Floats:
    """Limit each box's height, so that a person's box is the same with and without visible legs."""
    max_heights = _UPPER_BODY_ASPECT_RATIO * (boxes[:, 2] - boxes[:, 0])
    return np.column_stack([boxes[:, :3], np.minimum(boxes[:, 3], boxes[:, 1] + max_heights)])


def match_pairs(similarity: Floats, min_similarity: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of the best assignment among entries >= `min_similarity`."""
    is_eligible = similarity >= min_similarity
    rows, columns = linear_sum_assignment(similarity * is_eligible, maximize=True)
    is_match = is_eligible[rows, columns]
    return rows[is_match], columns[is_match]
