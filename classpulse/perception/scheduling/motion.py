"""Limits detection to the patches of the region of interest that changed since their last pass.

Boxes are x1, y1, x2, y2 in frame pixels. "Gray pixels" are those of the small grayscale image.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from classpulse.perception.detection.detections import (
    HIGH_CONFIDENCE,
    MAX_PEOPLE,
    MIN_CROWD_SIZE,
    Detections,
)
from classpulse.perception.detection.detector_input import MAX_STRIDE, DetectorInput
from classpulse.perception.detection.matching import compute_union_box, crop_upper_bodies
from classpulse.perception.detection.proposals import remove_duplicates
from classpulse.schemas.boxes import (
    compute_box_centers,
    compute_box_sizes,
    compute_intersection_areas,
)
from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.video.frames import Image

MIN_CONTRAST = 12
"""A gray pixel has changed if it differs from the reference by more gray levels than this."""
MIN_CHANGED_FRACTION, MIN_CHANGED_PIXELS = 0.015, 6
"""A person has moved if the changed pixels reach this fraction of the box area, and this count."""
MIN_ENTRY_PIXELS = 16
"""Outside all people's boxes, this many changed pixels within _ENTRY_KERNEL are a new person."""
EXPENSIVE_PASS_PIXELS = 180_000
EXPENSIVE_PASS_INTERVAL_SECONDS = 0.3
"""Rate limit of passes over more than EXPENSIVE_PASS_PIXELS input pixels. It applies only to a
crowded room, where someone always moves; elsewhere a large change is people walking."""

_PATCH_SIDES = (256, 512, 896, 1408)
"""In input pixels. Each new input shape costs set-up time and memory, so there are few."""
_ARM_MARGINS = np.array([-0.2, -0.4, 0.2, 0], np.float32)
"""Added to a person's box to include a raised arm, in units of the upper body's size."""
_JITTER_KERNEL = np.ones((3, 3), np.uint8)
_ENTRY_KERNEL = (7, 7)
_ENTRY_MARGIN = 3  # gray pixels around a new person
_CONTEXT_PIXELS = 16  # input pixels around a changed box
_CALL_OVERHEAD_PIXELS = 60_000  # the fixed cost of one inference, in equivalent input pixels
_OUTWARD = np.array([-1, -1, 1, 1])  # the signs that grow a box


@dataclass(frozen=True)
class MotionPatch:
    detector_input: DetectorInput
    changed_box: Floats
    """(4,). The patch's detections replace the previous ones that are centered in this box."""


class MotionDetector:
    """Compares frames with a reference that holds each pixel as the detector last processed it.

    Create one at each pass over the entire region of interest.
    """

    def __init__(self, grayscale: Image, t: float) -> None:
        self._reference = grayscale.copy()
        self._last_expensive_pass_time = t
        self._person_boxes = np.zeros((0, 4), np.float32)

    def set_people(self, detections: Detections) -> None:
        """Store the result of the pass for which this object was created."""
        self._person_boxes = detections.boxes[detections.scores > HIGH_CONFIDENCE]

    def plan_patches(self, roi: DetectorInput, grayscale: Image) -> list[MotionPatch] | None:
        """Return the patches to process in this frame, or None if the rate limit defers them."""
        # Frame pixels per gray pixel, as x, y, x, y.
        pixel_size = np.tile(np.divide(roi.frame.size, grayscale.shape[::-1]), 2)
        changed_boxes = self._find_changed_boxes(roi, grayscale, pixel_size)
        if not len(changed_boxes):
            return []
        single_patch = [_build_patch(roi, compute_union_box(changed_boxes))]
        patches = min(single_patch, _build_cluster_patches(roi, changed_boxes), key=_estimate_cost)
        is_expensive = _estimate_cost(patches) - _CALL_OVERHEAD_PIXELS > EXPENSIVE_PASS_PIXELS
        if is_expensive and len(self._person_boxes) >= MIN_CROWD_SIZE:
            if roi.frame.t - self._last_expensive_pass_time < EXPENSIVE_PASS_INTERVAL_SECONDS:
                return None
            self._last_expensive_pass_time = roi.frame.t
        for patch in patches:
            left, top, right, bottom = (patch.changed_box / pixel_size).round().astype(int).clip(0)
            self._reference[top:bottom, left:right] = grayscale[top:bottom, left:right]
        return patches

    def _find_changed_boxes(
        self, roi: DetectorInput, grayscale: Image, pixel_size: np.ndarray
    ) -> Floats:
        """Return (N, 4) boxes of the people who moved, and of new motion elsewhere in `roi`."""
        change_mask = _compute_change_mask(grayscale, self._reference)
        change_mask = change_mask | _compute_change_mask(self._reference, grayscale)
        left, top, right, bottom = (roi.region / pixel_size).round().astype(int)
        background_mask = np.zeros_like(change_mask)
        background_mask[top:bottom, left:right] = change_mask[top:bottom, left:right]

        sizes = compute_box_sizes(crop_upper_bodies(self._person_boxes))
        padded_boxes = self._person_boxes + sizes[:, None] * _ARM_MARGINS
        bounds = np.tile(grayscale.shape[::-1], 2)
        gray_boxes = (padded_boxes / pixel_size).round().astype(int).clip(0, bounds)
        integral = cv2.integral(change_mask)
        x1, y1, x2, y2 = gray_boxes.T
        changed_counts = integral[y2, x2] - integral[y1, x2] - integral[y2, x1] + integral[y1, x1]
        min_counts = MIN_CHANGED_FRACTION * sizes**2 / (pixel_size[0] * pixel_size[1])
        has_moved = changed_counts >= np.maximum(min_counts, MIN_CHANGED_PIXELS)
        for left, top, right, bottom in gray_boxes.tolist():
            background_mask[top:bottom, left:right] = 0

        entry_boxes = _find_entry_boxes(background_mask) * pixel_size
        boxes = np.vstack([padded_boxes[has_moved], entry_boxes])
        return boxes.clip(roi.region[:2] * 2, roi.region[2:] * 2).astype(np.float32)


def merge_patch_detections(
    previous: Detections, patch: MotionPatch, patch_detections: Detections
) -> Detections:
    """Replace the `previous` detections in `patch.changed_box` with `patch_detections`."""
    margins = _OUTWARD * _CONTEXT_PIXELS / 2 / patch.detector_input.scale
    updated = patch_detections[_is_centered_in(patch_detections.boxes, patch.changed_box + margins)]
    unchanged = previous[~_is_centered_in(previous.boxes, patch.changed_box)]
    return remove_duplicates(updated + unchanged)[:MAX_PEOPLE]


def _compute_change_mask(image: Image, other: Image) -> Image:
    """Mark pixels that differ from their entire neighbourhood in `other`, which ignores jitter."""
    lighter = cv2.subtract(image, cv2.dilate(other, _JITTER_KERNEL))
    darker = cv2.subtract(cv2.erode(other, _JITTER_KERNEL), image)
    return (cv2.max(lighter, darker) > MIN_CONTRAST).view(np.uint8)


def _find_entry_boxes(change_mask: Image) -> np.ndarray:
    """Return (N, 4) boxes, in gray pixels, around the dense clusters of changed pixels."""
    densities = cv2.boxFilter(change_mask, -1, _ENTRY_KERNEL, normalize=False)
    dense_mask = (densities >= MIN_ENTRY_PIXELS).astype(np.uint8)
    contours, _ = cv2.findContours(dense_mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = np.array([cv2.boundingRect(contour) for contour in contours], np.float32).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes + _ENTRY_MARGIN * _OUTWARD


def _is_centered_in(boxes: Floats, region: np.ndarray) -> np.ndarray:
    centers = compute_box_centers(boxes)
    return np.asarray(((centers >= region[:2]) & (centers <= region[2:])).all(axis=1))


def _build_cluster_patches(roi: DetectorInput, changed_boxes: Floats) -> list[MotionPatch]:
    """Return one patch for each cluster of nearby boxes."""
    clusters = np.zeros((0, 4), np.float32)
    margins = _OUTWARD * _PATCH_SIDES[0] / 3 / roi.scale
    for box in changed_boxes:
        while (is_near := compute_intersection_areas(clusters, box + margins) > 0).any():
            box = compute_union_box(np.vstack([box, clusters[is_near]]))
            clusters = clusters[~is_near]
        clusters = np.vstack([clusters, box])
    return [_build_patch(roi, cluster) for cluster in clusters]


def _build_patch(roi: DetectorInput, changed_box: Floats) -> MotionPatch:
    """Return the smallest patch of _PATCH_SIDES around `changed_box`, on the cell grid of `roi`."""
    roi_origin, roi_size = np.array(roi.region[:2]), np.array(roi.shape[::-1])
    context = [[-_CONTEXT_PIXELS], [_CONTEXT_PIXELS]]
    start, end = (changed_box.reshape(2, 2) - roi_origin) * roi.scale + context  # in input pixels
    start = np.maximum(start, 0) // MAX_STRIDE * MAX_STRIDE
    min_size = np.minimum(end, roi_size) - start
    sides = [next((side for side in _PATCH_SIDES if side >= length), np.inf) for length in min_size]
    size = np.minimum(sides, roi_size)
    start = np.clip(start - (size - min_size) / 2 // MAX_STRIDE * MAX_STRIDE, 0, roi_size - size)
    corners = np.minimum(np.array([start, start + size]) / roi.scale + roi_origin, roi.region[2:])
    left, top, right, bottom = corners.round().astype(int).ravel().tolist()
    shape = (int(size[1]), int(size[0]))
    return MotionPatch(
        replace(roi, region=(left, top, right, bottom), padded_shape=shape), changed_box
    )


def _estimate_cost(patches: list[MotionPatch]) -> int:
    """Return the cost of processing `patches`, in input pixels."""
    shapes = (patch.detector_input.shape for patch in patches)
    return sum(height * width + _CALL_OVERHEAD_PIXELS for height, width in shapes)
