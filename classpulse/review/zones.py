"""Suggests ignored zones around the boxes that were answered with "not a student"."""

from collections import defaultdict
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from classpulse.review.labels import CANNOT_TELL_ANSWER, NOT_A_STUDENT_ANSWER
from classpulse.review.session import ReviewSession
from classpulse.schemas.boxes import compute_box_centers, compute_intersection_areas

_HALF_SIDE = 0.25
"""A zone extends this share of a box's sides around its centre, which is what zones test."""


def suggest_ignore_zones(session: ReviewSession) -> list[dict[str, Any]]:
    """Return one row per zone. `zone` is a rectangle, as in a manifest's `ignore_zones`."""
    boxes: dict[tuple[str, bool], list[np.ndarray]] = defaultdict(list)
    for item, label in session.list_answers():
        if item.kind == "person" and label.answer != CANNOT_TELL_ANSWER:
            fractions = item.boxes[0] / np.tile(item.span["size"], 2)
            boxes[item.lesson.name, label.answer != NOT_A_STUDENT_ANSWER].append(fractions)
    return [
        {"lesson": lesson.name, "zone": " ".join(f"{x:.3f}" for x in zone), "answers": count}
        for lesson in session.lessons
        if (lesson.name, False) in boxes
        for zone, count in _merge_zones(
            np.array(boxes[lesson.name, False]), np.reshape(boxes[lesson.name, True], (-1, 4))
        )
    ]


def _merge_zones(boxes: np.ndarray, student_boxes: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """Return each group of overlapping zones as one, unless it has a student's centre."""
    centers, margins = compute_box_centers(boxes), _HALF_SIDE * (boxes[:, 2:] - boxes[:, :2])
    zones = np.hstack([centers - margins, centers + margins]).clip(0, 1)
    group_count, groups = connected_components(
        compute_intersection_areas(zones[:, None], zones) > 0
    )
    student_centers, merged = compute_box_centers(student_boxes), []
    for members in (zones[groups == group] for group in range(group_count)):
        low, high = members[:, :2].min(axis=0), members[:, 2:].max(axis=0)
        if not ((low <= student_centers) & (student_centers <= high)).all(axis=1).any():
            merged.append((np.concatenate([low, high]), len(members)))
    return merged
