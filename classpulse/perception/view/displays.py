"""Removes the detections of people who are shown on a screen or a poster.

A depicted person lies wholly inside a rectangle whose bottom edge passes unbroken below them. A
real person in front of a board or a screen stands on the floor, and so crosses that edge. Motion
is no evidence: a screen plays video, and a sleeping student is motionless.
"""

import math

import cv2
import numpy as np

from classpulse.perception.detection.detections import Detections
from classpulse.perception.view.rectangles import find_rectangles, measure_edge_support
from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.video.frames import Image

SEARCH_INTERVAL_SECONDS = 10.0
"""The period of the search. Raising it counts the people on a new screen for longer."""
MEMORY_SECONDS = 35.0
"""A rectangle is kept for this long, since some slides have no contrast with the wall."""
MIN_BOTTOM_SUPPORT = 0.5
"""The fraction of the bottom edge below a depicted person that must be visible."""

_EARLY_INTERVAL_SECONDS = 1.0  # the first interval, which doubles up to SEARCH_INTERVAL_SECONDS
_BOX_TOLERANCE = 0.12  # by which each side of a box may exceed the rectangle, in box sizes
_MAX_DESK_GAP = 0.4  # in heights of the box, less its tolerance
_MIN_PORTRAIT_HEIGHT = 0.45  # of that box, in heights of the rectangle
_MAX_CANVAS_FRACTION = 0.5
_MAX_CANDIDATE_COUNT, _MAX_RECTANGLE_COUNT = 400, 48
_DUPLICATE_PIXELS = 3


class DisplayFilter:
    """The rectangles of one scene. Rectangles are in pixels of the small grayscale image."""

    def __init__(self) -> None:
        self._rectangles: list[tuple[float, Floats]] = []
        """(time last found, corners (4, 2)), newest first."""
        self._next_search_time, self._interval = -math.inf, _EARLY_INTERVAL_SECONDS

    def remove_depicted_people(
        self, t: float, grayscale: Image, frame_size: tuple[int, int], detections: Detections
    ) -> Detections:
        """`detections` are in pixels of a frame of `frame_size`, which `grayscale` shows."""
        if len(detections) and t >= self._next_search_time:
            self._update_rectangles(t, grayscale)
        if not self._rectangles:
            return detections
        boxes = detections.boxes * np.tile(np.divide(grayscale.shape[::-1], frame_size), 2)
        insets = _BOX_TOLERANCE * (boxes[:, 2:] - boxes[:, :2])
        boxes += np.hstack([insets, -insets])
        rectangles = np.array([corners for _, corners in self._rectangles])
        is_depicted = np.zeros(len(boxes), bool)
        is_inside = _compute_inside_matrix(boxes, rectangles)
        is_display = (is_inside & ~_compute_behind_desk_matrix(boxes, rectangles)).any(axis=0)
        for row, index in np.argwhere(is_inside & is_display):
            is_depicted[row] = is_depicted[row] or _has_bottom_edge(
                grayscale, rectangles[index], boxes[row]
            )
        return detections[~is_depicted]

    def _update_rectangles(self, t: float, grayscale: Image) -> None:
        self._next_search_time = t + self._interval
        self._interval = min(2 * self._interval, SEARCH_INTERVAL_SECONDS)
        rectangles = find_rectangles(grayscale)
        if _is_canvas(grayscale, rectangles):
            self._rectangles = []
            return
        rectangles = rectangles[np.argsort([-cv2.contourArea(item) for item in rectangles])]
        rectangles = rectangles[:_MAX_CANDIDATE_COUNT]
        kept: list[tuple[float, Floats]] = []
        for time, corners in [*((t, item) for item in rectangles), *self._rectangles]:
            others = np.reshape([other for _, other in kept], (-1, 4, 2))
            is_duplicate = (abs(others - corners) < _DUPLICATE_PIXELS).all(axis=(1, 2)).any()
            if t - time < MEMORY_SECONDS and len(kept) < _MAX_RECTANGLE_COUNT and not is_duplicate:
                kept.append((time, corners))
        self._rectangles = kept


def _is_canvas(grayscale: Image, rectangles: Floats) -> bool:
    """Whether `rectangles` are video on a plain background, as in lecture capture, not a room."""
    is_outside = np.ones_like(grayscale)
    for corners in rectangles:
        cv2.fillConvexPoly(is_outside, corners.round().astype(np.int32), (0,))
    histogram = np.bincount(grayscale[is_outside > 0], minlength=256)
    return bool(np.convolve(histogram, np.ones(3)).max() >= _MAX_CANVAS_FRACTION * histogram.sum())


def _compute_inside_matrix(boxes: np.ndarray, rectangles: Floats) -> np.ndarray:
    """Return (N, M): whether each box (N, 4) is inside each clockwise rectangle (M, 4, 2)."""
    points = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    sides = (np.roll(rectangles, -1, axis=1) - rectangles)[:, :, None]
    offsets = points[:, None, None] - rectangles[:, :, None]
    cross_products = sides[..., 0] * offsets[..., 1] - sides[..., 1] * offsets[..., 0]
    return np.asarray((cross_products >= 0).all(axis=(2, 3)))


def _compute_behind_desk_matrix(boxes: np.ndarray, rectangles: Floats) -> np.ndarray:
    """Return (N, M): whether each box rises a little above each rectangle's bottom edge.

    That edge may be a desk in front of the person, which closes the outline of a board or curtain.
    """
    heights = (boxes[:, 3] - boxes[:, 1])[:, None]
    tops, bottoms = rectangles[:, :2, 1].mean(axis=1), rectangles[:, 2:, 1].mean(axis=1)
    is_at_bottom = bottoms - boxes[:, 3:] < _MAX_DESK_GAP * heights
    return np.asarray(is_at_bottom & (heights < _MIN_PORTRAIT_HEIGHT * (bottoms - tops)))


def _has_bottom_edge(grayscale: Image, corners: Floats, box: np.ndarray) -> bool:
    """The image's border is no edge, so a rectangle that ends there needs no further check."""
    if corners[2:, 1].min() >= len(grayscale) - 1.5:
        return True
    return measure_edge_support(grayscale, corners[2:], box[0], box[2]) >= MIN_BOTTOM_SUPPORT
