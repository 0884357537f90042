"""Detects an image that is too dark, washed out or covered, from its gray levels.

The limits are where the detector starts to lose a quarter of a class, measured by dimming and
brightening frames of the benchmark videos. They hold for both full-range and limited-range luma.
"""

import math

import cv2
import numpy as np

from classpulse.schemas.api.intervals import IMAGE_COVERED, IMAGE_DARK, IMAGE_WASHED_OUT
from classpulse.video.frames import Image

MIN_RANGE, MIN_BRIGHT_RANGE = 24, 34
"""Gray levels from the darkest to the brightest parts. A bright image needs more of them."""
MAX_CLIPPED_FRACTION = 0.7
"""An image with more black or white pixels is unusable, unless the rest has full contrast."""
MAX_HIDDEN_FRACTION = 0.6
"""The lens is covered if more of the view's textured tiles have become flat."""
CLOCK_MARGIN = 0.17
"""The top and bottom fraction of the image that may hold a burnt-in clock or camera name."""

_THUMBNAIL_SIZE, _TILE_GRID = (128, 72), (16, 9)
_BLACK_LEVEL, _DARK_LEVEL, _MIDDLE_LEVEL, _BRIGHT_LEVEL, _WHITE_LEVEL = 26, 60, 120, 190, 230
_MIN_DETAIL_CONTRAST, _MIN_DETAIL_PIXELS = 3, 8  # against a blurred copy of the thumbnail
_TEXTURED_DEVIATION, _FLAT_DEVIATION = 5, 2  # mean absolute deviation of a tile
_MIN_TEXTURED_FRACTION = 0.4
_MAX_SAME_VIEW_DIFFERENCE = 10
_REFERENCE_SECONDS = 10.0


class VisibilityChecker:
    """Checks the frames of one camera."""

    def __init__(self) -> None:
        self.is_mostly_black = False
        """The latest frame is black but for some bright parts, such as a screen or a window."""
        self._reference = np.zeros(_THUMBNAIL_SIZE[::-1], np.uint8)
        self._was_textured = np.zeros(_TILE_GRID[::-1], bool)
        self._reference_time = -math.inf

    def find_fault(self, t: float, grayscale: Image) -> str | None:
        """Return IMAGE_DARK, IMAGE_WASHED_OUT, IMAGE_COVERED, or None for a usable image."""
        thumbnail = _resize_area(grayscale, _THUMBNAIL_SIZE)
        margin = round(CLOCK_MARGIN * len(thumbnail))
        center = thumbnail[margin:-margin]
        # Wider quantiles over the whole image ignore a clock, but not people in the margins.
        cumulative, center_cumulative = map(_compute_cumulative_histogram, (thumbnail, center))
        low, median, high = np.searchsorted(cumulative, [0.03, 0.5, 0.97])
        center_low, center_high = np.searchsorted(center_cumulative, [0.003, 0.997])
        low, high = min(low, center_low), max(high, center_high)
        self.is_mostly_black = cumulative[_BLACK_LEVEL] > MAX_CLIPPED_FRACTION
        if self.is_mostly_black and high < _MIDDLE_LEVEL:
            return IMAGE_DARK
        if 1 - cumulative[_WHITE_LEVEL] > MAX_CLIPPED_FRACTION and low > _MIDDLE_LEVEL:
            return IMAGE_WASHED_OUT
        is_bright = median > _BRIGHT_LEVEL
        if high - low < (MIN_BRIGHT_RANGE if is_bright else MIN_RANGE) or not _has_detail(center):
            dim_fault = IMAGE_DARK if median < _DARK_LEVEL else IMAGE_COVERED
            return IMAGE_WASHED_OUT if is_bright else dim_fault
        return IMAGE_COVERED if self._is_partly_covered(t, thumbnail) else None

    def _is_partly_covered(self, t: float, thumbnail: Image) -> bool:
        """Whether most of the reference has become flat while the rest is still the same view."""
        tile_means = _resize_area(thumbnail, _TILE_GRID)
        means = cv2.resize(tile_means, _THUMBNAIL_SIZE, interpolation=cv2.INTER_NEAREST)
        deviations = _resize_area(cv2.absdiff(thumbnail, means), _TILE_GRID)
        is_textured, was_textured = deviations > _TEXTURED_DEVIATION, self._was_textured
        if (
            was_textured.mean() > _MIN_TEXTURED_FRACTION
            and (deviations[was_textured] <= _FLAT_DEVIATION).mean() > MAX_HIDDEN_FRACTION
        ):
            differences = _resize_area(cv2.absdiff(thumbnail, self._reference), _TILE_GRID)
            is_unchanged = differences[is_textured] < _MAX_SAME_VIEW_DIFFERENCE
            if 2 * is_unchanged.sum() >= len(is_unchanged):
                return True
        if t - self._reference_time > _REFERENCE_SECONDS:
            self._reference, self._was_textured, self._reference_time = thumbnail, is_textured, t
        return False


def has_image_circle(grayscale: Image) -> bool:
    """Whether the image is a disc on black, possibly cropped, as a fisheye lens projects it."""
    is_lit = (_resize_area(grayscale, _THUMBNAIL_SIZE) > _BLACK_LEVEL).astype(np.uint8)
    is_lit = np.asarray(cv2.morphologyEx(is_lit, cv2.MORPH_OPEN, np.ones((5, 5))), np.uint8)
    if is_lit.mean() < 0.25 or is_lit[[0, 0, -1, -1], [0, -1, 0, -1]].any():
        return False
    hull = cv2.convexHull(cv2.findNonZero(is_lit))
    _, _, width, height = cv2.boundingRect(hull)
    area = cv2.contourArea(hull)
    # A disc fills 0.79 of its bounding box, and a letterboxed image all of it.
    return bool(0.7 < area / (width * height) < 0.9 and is_lit.sum() > 0.8 * area)


def _resize_area(image: np.ndarray, size: tuple[int, int]) -> Image:
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)


def _compute_cumulative_histogram(image: Image) -> np.ndarray:
    return np.bincount(image.ravel(), minlength=256).cumsum() / image.size


def _has_detail(thumbnail: Image) -> bool:
    """A hand or a cloth on the lens is out of focus: it has gradients but no edges."""
    detail = cv2.absdiff(thumbnail, cv2.blur(thumbnail, (3, 3)))[1:-1, 1:-1]
    return bool((detail >= _MIN_DETAIL_CONTRAST).sum() >= _MIN_DETAIL_PIXELS)
