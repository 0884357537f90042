"""Selects the region of interest (ROI) of a frame, and the scale at which the detector sees it.

Half of a classroom frame is wall and ceiling. A periodic full-frame pass locates the people, and
the frames in between are processed only in the ROI around them. The "base scale" fits the whole
frame to `input_size`; a "zoom" is a multiple of it.
"""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from classpulse.models.appearance import MAX_PERSON_PIXELS
from classpulse.perception.detection.detections import HIGH_CONFIDENCE, Detections
from classpulse.perception.detection.detector_input import DetectorInput
from classpulse.perception.detection.matching import compute_containment_matrix, compute_union_box
from classpulse.perception.scheduling.scene_cuts import THUMBNAIL_SIZE
from classpulse.schemas.boxes import compute_box_sizes
from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.video.frames import Frame, Region

FULL_FRAME_INTERVAL_SECONDS = 30.0
"""The period of the full-frame pass. Motion outside the ROI triggers an extra pass."""
KEY_FRAME_INTERVAL_SECONDS = 2.0
"""The period at which the entire ROI is processed, whether or not it has changed."""
HISTORY_SECONDS = 15.0
"""A position stays in the ROI for this long after a person was last detected there."""
TARGET_PERSON_PIXELS = 120.0
"""The box size, in input pixels, to which the smaller people are scaled."""
PIXEL_BUDGET = 0.5
"""A zoom above 1 may use at most this fraction of the input pixels of a full-frame pass."""
MIN_ZOOM, MAX_ZOOM = 0.6, 2.5
CLOSE_RANGE_ZOOM = 0.4
"""Replaces MIN_ZOOM while a person is too wide for the person head, such as a student asleep near
the camera. At this zoom large objects cause false positives."""

_BOX_MARGINS = np.array([-0.6, -1.2, 0.6, 0.3], np.float32)
"""Around each person, in box sizes. The top margin leaves room to stand up or raise a hand."""
_MAX_MARGIN_SIZE = 1.5  # limits the box size that the margins scale with, in median box sizes
_SMALL_PERSON_QUANTILE = 0.15  # of the box sizes in one pass
_HISTORY_QUANTILE = 0.25  # of those quantiles over HISTORY_SECONDS
_MIN_ROI_PIXELS = 256  # per side at the base scale: the detector needs context around a person
_MIN_FRAGMENT_CONTAINMENT = 0.7  # a box this far inside a wide person's box is a part of them

# Each new input shape has a set-up cost, so the ROI is kept until it crosses one of these limits.
_MAX_GROWTH = 0.3  # of any edge, in sizes of a small person
_MIN_AREA_RATIO = 0.8
_MIN_SCALE_RATIO, _MAX_SCALE_RATIO = 0.85, 1.15

# Motion outside the ROI.
_MOTION_CONTRAST = 15  # gray levels by which a thumbnail pixel must change
_MIN_MOTION_PIXELS = 6  # thumbnail pixels
_MOTION_PASS_INTERVAL_SECONDS = 0.5
_MOTION_INPUT_SIDE = 512  # input pixels of the square that is processed instead of the full frame
_MAX_MOTION_EXTENT = 0.6  # fraction of that side; larger motion gets the full frame


class _PassSummary(NamedTuple):
    """The confident detections of one pass, in frame pixels."""

    t: float
    extent: Floats
    """(4,) union of the boxes and their margins."""
    small_person_size: float
    max_width: float


class RegionScheduler:
    """The ROI of one scene of one camera, and the timers of its passes."""

    def __init__(
        self, frame_size: tuple[int, int], input_size: int, *, is_adaptive: bool = True
    ) -> None:
        """`frame_size` is width and height. Unless `is_adaptive`, the ROI is the full frame."""
        self._frame_size, self._is_adaptive = frame_size, is_adaptive
        self._full_region = (0, 0, *frame_size)
        self._base_scale = input_size / max(frame_size)
        self._region, self._scale = self._full_region, self._base_scale
        self._history: deque[_PassSummary] = deque()
        self._last_periodic_pass_time = self._last_pass_time = self._last_key_frame_time = -math.inf
        self._last_pass_thumbnail = np.zeros(THUMBNAIL_SIZE[::-1], np.float32)
        self._handled_motion_mask = np.zeros(THUMBNAIL_SIZE[::-1], bool)

    def build_full_frame_input(self, frame: Frame) -> DetectorInput:
        return DetectorInput(frame, self._full_region, self._base_scale)

    def build_roi_input(self, frame: Frame) -> DetectorInput:
        return DetectorInput(frame, self._region, self._scale)

    def claim_key_frame(self, t: float) -> bool:
        """Return whether the frame at time `t` is a key frame, and if so restart the timer."""
        is_due = t - self._last_key_frame_time >= KEY_FRAME_INTERVAL_SECONDS - 1e-3
        if is_due:
            self._last_key_frame_time = t
        return is_due

    def claim_full_frame_pass(self, frame: Frame, thumbnail: Floats) -> list[DetectorInput]:
        """Return the inputs of the full-frame pass that is due, or an empty list.

        The caller must pass their detections, in order, to `update_from_full_frame_pass`.
        """
        if not self._is_adaptive:
            return []
        if frame.t - self._last_periodic_pass_time >= FULL_FRAME_INTERVAL_SECONDS:
            self._last_periodic_pass_time = frame.t
            self._handled_motion_mask[:] = False
            inputs = [
                self.build_full_frame_input(frame),
                DetectorInput(frame, self._full_region, CLOSE_RANGE_ZOOM * self._base_scale),
            ]
        elif (
            frame.t - self._last_pass_time > _MOTION_PASS_INTERVAL_SECONDS
            and (motion_mask := self._find_motion_outside(thumbnail)).sum() >= _MIN_MOTION_PIXELS
        ):
            # A fan or a screen triggers only one pass between two periodic passes.
            self._handled_motion_mask |= motion_mask
            inputs = [self._build_motion_input(frame, motion_mask)]
        else:
            return []
        self._last_pass_time, self._last_pass_thumbnail = frame.t, thumbnail
        return inputs

    def update_from_full_frame_pass(
        self, t: float, detections: Detections, close_range: Detections | None = None
    ) -> None:
        """Update the ROI. `close_range` holds the detections at CLOSE_RANGE_ZOOM, if any.

        Of those, only people too wide for the person head are used: at the base scale they are
        missed, or detected in fragments.
        """
        if close_range is not None:
            widths = self._base_scale * (close_range.boxes[:, 2] - close_range.boxes[:, 0])
            wide = close_range[
                (widths > MAX_PERSON_PIXELS) & (close_range.scores > HIGH_CONFIDENCE)
            ]
            containment = compute_containment_matrix(detections.boxes, wide.boxes)
            is_fragment = containment.max(axis=1, initial=0) > _MIN_FRAGMENT_CONTAINMENT
            detections = detections[~is_fragment] + wide
        self.update_region(t, detections)

    def update_region(self, t: float, detections: Detections) -> None:
        """Add `detections` to the history, and move the ROI if it no longer fits the history."""
        if not self._is_adaptive:
            return
        boxes = detections.boxes[detections.scores > HIGH_CONFIDENCE]
        if len(boxes):
            self._history.append(_summarize_pass(t, boxes))
        while self._history and t - self._history[0].t > HISTORY_SECONDS:
            self._history.popleft()
        if not self._history:
            self._set_region(self._full_region, self._base_scale)
            return
        extents = np.array([summary.extent for summary in self._history])
        sizes = [summary.small_person_size for summary in self._history]
        person_size = float(np.quantile(sizes, _HISTORY_QUANTILE))
        max_width = max(summary.max_width for summary in self._history)
        region, scale = self._fit_region(compute_union_box(extents), person_size, max_width)
        growth = (np.subtract(region, self._region) * [-1, -1, 1, 1]).max()
        if (
            growth > _MAX_GROWTH * person_size
            or _compute_area(region) < _MIN_AREA_RATIO * _compute_area(self._region)
            or not _MIN_SCALE_RATIO < scale / self._scale < _MAX_SCALE_RATIO
        ):
            self._set_region(region, scale)

    def _set_region(self, region: Region, scale: float) -> None:
        """A change makes the next frame a key frame."""
        if (region, scale) != (self._region, self._scale):
            self._region, self._scale, self._last_key_frame_time = region, scale, -math.inf

    def _fit_region(
        self, extent: Floats, person_size: float, max_width: float
    ) -> tuple[Region, float]:
        """Return the region that contains `extent`, and its scale."""
        padding = np.maximum(_MIN_ROI_PIXELS / self._base_scale - (extent[2:] - extent[:2]), 0) / 2
        edges = (extent + np.concatenate([-padding, padding])).clip(0, np.tile(self._frame_size, 2))
        region = (int(edges[0]), int(edges[1]), math.ceil(edges[2]), math.ceil(edges[3]))
        budget_area = PIXEL_BUDGET * _compute_area(self._full_region)
        max_zoom = np.clip(math.sqrt(budget_area / _compute_area(region)), 1, MAX_ZOOM)
        is_too_wide = max_width * self._base_scale * MIN_ZOOM > MAX_PERSON_PIXELS
        min_zoom = CLOSE_RANGE_ZOOM if is_too_wide else MIN_ZOOM
        zoom = np.clip(TARGET_PERSON_PIXELS / (person_size * self._base_scale), min_zoom, max_zoom)
        return region, self._base_scale * float(zoom)

    def _find_motion_outside(self, thumbnail: Floats) -> np.ndarray:
        """Return the mask of thumbnail pixels outside the ROI that changed since the last pass."""
        differences = np.abs(thumbnail - self._last_pass_thumbnail)
        motion_mask = (differences > _MOTION_CONTRAST) & ~self._handled_motion_mask
        thumbnail_scale = np.tile(np.divide(THUMBNAIL_SIZE, self._frame_size), 2)
        left, top, right, bottom = self._region * thumbnail_scale
        motion_mask[int(top) : math.ceil(bottom), int(left) : math.ceil(right)] = False
        return motion_mask

    def _build_motion_input(self, frame: Frame, motion_mask: np.ndarray) -> DetectorInput:
        """Return a square around the motion if it fits with a margin, or else the full frame."""
        x, y, width, height = cv2.boundingRect(motion_mask.view(np.uint8))
        pixel_size = np.divide(self._frame_size, THUMBNAIL_SIZE)
        side = _MOTION_INPUT_SIDE / self._base_scale
        motion_extent = (np.array([width, height]) * pixel_size).max()
        if side >= min(self._frame_size) or motion_extent > _MAX_MOTION_EXTENT * side:
            return self.build_full_frame_input(frame)
        center = np.array([x + width / 2, y + height / 2]) * pixel_size
        corner = np.clip(center - side / 2, 0, np.subtract(self._frame_size, side))
        left, top = corner.astype(int).tolist()
        region = (left, top, left + int(side), top + int(side))
        shape = (_MOTION_INPUT_SIDE, _MOTION_INPUT_SIDE)
        return DetectorInput(frame, region, self._base_scale, shape)


def _summarize_pass(t: float, boxes: Floats) -> _PassSummary:
    sizes = compute_box_sizes(boxes)[:, None]
    margins = np.minimum(sizes, _MAX_MARGIN_SIZE * np.median(sizes)) * _BOX_MARGINS
    return _PassSummary(
        t,
        extent=compute_union_box(boxes + margins),
        small_person_size=float(np.quantile(sizes, _SMALL_PERSON_QUANTILE)),
        max_width=float((boxes[:, 2] - boxes[:, 0]).max()),
    )


def _compute_area(region: Region) -> int:
    return (region[2] - region[0]) * (region[3] - region[1])
