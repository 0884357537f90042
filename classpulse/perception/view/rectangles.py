"""Finds closed quadrilaterals of straight edges: screens, posters, boards and windows.

Coordinates are pixels of the small grayscale image. Near-vertical lines are handled as the
near-horizontal lines of the transposed image.
"""

import cv2
import numpy as np

from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.video.frames import Image

MIN_SIDE_SUPPORT = 0.65
"""The fraction of each side that must be an edge. Raising it misses partly occluded screens."""
MIN_MEAN_SUPPORT, MIN_LEVEL_SUPPORT = 0.9, 0.82
"""The same as a mean over the sides, for any rectangle and for one that is exactly level, which
is rarely chance. At 0.8 for any rectangle, rows of desks enclose students in a third of images."""
MIN_PART_SUPPORT = 0.5
"""The same for every quarter of a side, which rejects a line that is extended across students."""
MAX_AREA_FRACTION = 0.45
"""A larger rectangle is the camera's own image inside a border."""

_MIN_EDGE_CONTRAST = 5  # gray levels across two pixels
_MIN_NORMAL_RATIO = 2  # of the gradients across and along a line
_MIN_SEGMENT_PIXELS, _MIN_SIDE_PIXELS = 12, 24
_MAX_LINE_COUNT, _MAX_LEVEL_LINE_COUNT = 56, 20  # per direction
_LEVEL_WINDOW_PIXELS = 64
_MAX_HORIZONTAL_SLOPE, _MAX_VERTICAL_SLOPE = 0.5, 0.3
_MAX_LEVEL_SLOPE = 0.006
_BORDER_PENALTY = 0.05  # added to the mean support, as fewer sides are evidence
_MAX_SIDE_RATIO = 1.4  # of opposite sides, which perspective shortens
_MAX_ASPECT = 3
_PART_COUNT = 7
_MAX_CANDIDATE_COUNT = 20_000  # bounds the time on a view that is all grid
_OVERSHOOT_START, _OVERSHOOT_END = 3, 15  # pixels beyond a corner
_MAX_OVERSHOOT_COUNT = 1  # of the 8 line ends; the lines of a grid continue past its corners
_BORDER_COUNT = 2  # the first lines of each direction are the image's borders


def find_rectangles(grayscale: Image) -> Floats:
    """Return (N, 4, 2) corners, clockwise from the top left. Up to two sides may be borders."""
    lines = cv2.createLineSegmentDetector().detect(grayscale)[0]
    segments = np.zeros((0, 2, 2), np.float32) if lines is None else lines.reshape(-1, 2, 2)
    rows = _LineSet(grayscale, segments, _MAX_HORIZONTAL_SLOPE)
    columns = _LineSet(np.ascontiguousarray(grayscale.T), segments[..., ::-1], _MAX_VERTICAL_SLOPE)
    # The intersections of y = a x + b and x = c y + d, indexed by [row line, column line].
    a, b, c, d = rows.slopes[:, None], rows.offsets[:, None], columns.slopes, columns.offsets
    x = (c * b + d) / (1 - a * c)
    y = a * x + b
    row_support, column_support = rows.measure_sides(x), columns.measure_sides(y.T)

    is_row_side, is_column_side = row_support > MIN_SIDE_SUPPORT, column_support > MIN_SIDE_SUPPORT
    top, left, right = np.nonzero(is_row_side & is_column_side.any(axis=2).T[:, :, None])
    is_closed = (
        is_row_side[:, left, right].T & is_column_side[left, top] & is_column_side[right, top]
    )
    candidates, bottom = np.nonzero(is_closed)
    stride = len(candidates) // _MAX_CANDIDATE_COUNT + 1
    candidates, bottom = candidates[::stride], bottom[::stride]
    top, left, right = top[candidates], left[candidates], right[candidates]

    sides = [(rows, x, row_support, line, left, right) for line in (top, bottom)]
    sides += [(columns, y.T, column_support, line, top, bottom) for line in (left, right)]
    is_border = np.array([top, bottom, left, right]) < _BORDER_COUNT
    supports = np.array([support[line, start, end] for _, _, support, line, start, end in sides])
    overshoot_counts = sum(
        lines.count_overshoots(line, crossings[line, start], crossings[line, end])
        for lines, crossings, _, line, start, end in sides
    )
    weakest_parts = [
        lines.measure_weakest_part(line, crossings[line, start], crossings[line, end])
        for lines, crossings, _, line, start, end in sides
    ]
    points = np.stack([x, y], axis=2)
    corners = points[np.array([top, top, bottom, bottom]).T, np.array([left, right, right, left]).T]
    slopes = np.array([lines.slopes[line] for lines, _, _, line, _, _ in sides])
    is_level = (np.abs(slopes) < _MAX_LEVEL_SLOPE).all(axis=0)
    min_supports = np.where(is_level, MIN_LEVEL_SUPPORT, MIN_MEAN_SUPPORT)
    min_supports += _BORDER_PENALTY * is_border.any(axis=0)
    is_accepted = (
        ((supports - min_supports).sum(axis=0, where=~is_border) > 0)
        & (np.min(weakest_parts, axis=0) >= MIN_PART_SUPPORT)
        & ~(is_border[0] & is_border[1])
        & ~(is_border[2] & is_border[3])
        & (overshoot_counts <= _MAX_OVERSHOOT_COUNT * ~is_border.any(axis=0))
        & _has_plausible_shape(corners, grayscale.size)
    )
    return np.asarray(corners[is_accepted], np.float32)


def measure_edge_support(grayscale: Image, line: Floats, left: float, right: float) -> float:
    """Return the fraction of an edge from x = `left` to `right` on the `line` of two points."""
    slope = (line[1, 1] - line[0, 1]) / (line[1, 0] - line[0, 0])
    offset = line[0, 1] - slope * line[0, 0]
    is_edge = _sample_edges(grayscale, np.array([slope]), np.array([offset]))[0]
    start = int(np.clip(left, 0, len(is_edge) - 1))
    return float(is_edge[start : max(int(right), start + 1)].mean())


class _LineSet:
    """The two borders and the longest near-horizontal lines, as y = slope x + offset."""

    def __init__(self, grayscale: Image, segments: np.ndarray, max_slope: float) -> None:
        """`segments` is (N, 2, 2): two end points each."""
        widths, heights = (segments[:, 1] - segments[:, 0]).T
        is_usable = (abs(widths) >= _MIN_SEGMENT_PIXELS) & (abs(heights) <= max_slope * abs(widths))
        order = np.flatnonzero(is_usable)[np.argsort(-abs(widths[is_usable]))][:_MAX_LINE_COUNT]
        slopes = heights[order] / widths[order]
        offsets = segments[order, 0, 1] - slopes * segments[order, 0, 0]
        level_offsets = np.concatenate([[0, len(grayscale) - 1], _find_level_lines(grayscale)])
        self.slopes = np.concatenate([np.zeros_like(level_offsets), slopes])
        self.offsets = np.concatenate([level_offsets, offsets])
        is_edge = _sample_edges(grayscale, self.slopes, self.offsets)
        is_edge[:_BORDER_COUNT] = True
        self._cumulative_counts = np.pad(is_edge.cumsum(axis=1), ((0, 0), (1, 0)))

    def measure_sides(self, crossings: np.ndarray) -> np.ndarray:
        """Return the support (L, M, M) of each line between each pair of `crossings` (L, M)."""
        lines = np.arange(len(crossings))[:, None, None]
        starts, ends = crossings[:, :, None], crossings[:, None, :]
        return self._measure_support(lines, starts, ends) * (ends - starts >= _MIN_SIDE_PIXELS)

    def measure_weakest_part(self, lines: np.ndarray, starts: Floats, ends: Floats) -> np.ndarray:
        """Return the lowest support of _PART_COUNT overlapping parts of each side."""
        bounds = np.linspace(starts, ends, _PART_COUNT + 2)
        return np.asarray(self._measure_support(lines, bounds[:-2], bounds[2:]).min(axis=0))

    def count_overshoots(self, lines: np.ndarray, starts: Floats, ends: Floats) -> np.ndarray:
        """Return how many of the two ends of each side continue past their corner."""
        before = self._measure_support(lines, starts - _OVERSHOOT_END, starts - _OVERSHOOT_START)
        after = self._measure_support(lines, ends + _OVERSHOOT_START, ends + _OVERSHOOT_END)
        is_continued = np.array([before, after]) > MIN_MEAN_SUPPORT
        return np.asarray(is_continued.sum(axis=0) * (lines >= _BORDER_COUNT))

    def _measure_support(
        self, lines: np.ndarray, starts: np.ndarray, ends: np.ndarray
    ) -> np.ndarray:
        counts = self._cumulative_counts
        first, last = (x.round().astype(int).clip(0, counts.shape[1] - 1) for x in (starts, ends))
        return np.asarray((counts[lines, last] - counts[lines, first]) / (ends - starts).clip(1))


def _find_level_lines(grayscale: Image) -> np.ndarray:
    """Return the y of the best exactly horizontal edges.

    The segment detector follows one sign of contrast, so it misses the edge of a frameless image.
    """
    offsets = np.arange(1.5, len(grayscale) - 2)
    pixels = grayscale.astype(np.float32)
    steps = np.abs(np.diff(pixels, axis=0))
    # A straight edge is a step between two rows that is larger than those two rows away.
    padded = np.pad(steps, ((1, 1), (0, 0)))
    sharpness = (steps[1:-1] - np.maximum(padded[:-4], padded[4:])).clip(-10, 10)
    scores = cv2.blur(sharpness, (_LEVEL_WINDOW_PIXELS, 1)).max(axis=1)
    is_peak = scores >= cv2.dilate(scores[None], np.ones((1, 3)))[0]
    return np.asarray(offsets[is_peak][np.argsort(-scores[is_peak])[:_MAX_LEVEL_LINE_COUNT]])


def _sample_edges(grayscale: Image, slopes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return (L, width): whether an edge runs along each line at each x, within half a pixel."""
    x = np.arange(grayscale.shape[1], dtype=np.float32)
    y = slopes[:, None, None] * x + offsets[:, None, None] + np.arange(-1.5, 2)[:, None]
    y_map = y.reshape(-1, len(x)).astype(np.float32)
    x_map = np.tile(x, (len(y_map), 1))
    sampled = cv2.remap(grayscale, x_map, y_map, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    strips = sampled.reshape(y.shape).astype(np.float32)
    across = np.abs(strips[:, 2:] - strips[:, :-2])
    along = 2 * np.abs(np.gradient(strips[:, 1:-1], axis=2))
    is_edge = (across >= _MIN_EDGE_CONTRAST) & (across >= _MIN_NORMAL_RATIO * along)
    return np.asarray(is_edge.any(axis=1))


def _has_plausible_shape(corners: np.ndarray, image_area: int) -> np.ndarray:
    top, right, bottom, left = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2).T
    width, height = (top + bottom) / 2, (left + right) / 2
    return np.asarray(
        (np.abs(np.log([top / bottom, left / right])).max(axis=0) < np.log(_MAX_SIDE_RATIO))
        & (np.abs(np.log(width / height)) < np.log(_MAX_ASPECT))
        & (width * height < MAX_AREA_FRACTION * image_area)
    )
