"""One input of the detector: a region of a frame, scaled and padded."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from classpulse.perception.detection.detections import Detections
from classpulse.video.frames import Frame, Image, Region

PADDING_VALUE = 114
"""The gray level with which the detector's training images were padded."""
MAX_STRIDE = 32
"""The stride of the detector's coarsest feature map. Input sides are multiples of it."""
_MIN_BOX_SIDE = 2  # in frame pixels


@dataclass(frozen=True)
class DetectorInput:
    frame: Frame
    region: Region
    """x1, y1, x2, y2 in frame pixels."""
    scale: float
    """Input pixels per frame pixel."""
    padded_shape: tuple[int, int] | None = None
    """A fixed height and width, instead of the smallest that contains the scaled region."""

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width in input pixels, padding included."""
        width, height = self._scaled_size
        return self.padded_shape or (_pad_side(height), _pad_side(width))

    @property
    def _scaled_size(self) -> tuple[int, int]:
        left, top, right, bottom = self.region
        width, height = (max(1, round(side * self.scale)) for side in (right - left, bottom - top))
        return width, height

    def crop_region(self) -> Any:
        """Return the scaled region (h, w, 3), unpadded: an array, or a tensor on its device."""
        height, width = self.shape
        return self.frame.resize_region(self.region, self._scaled_size)[:height, :width]

    def render_image(self) -> Image:
        """Return the scaled region as a BGR array, padded at the right and bottom to `shape`."""
        crop = self.crop_region()
        crop = crop if isinstance(crop, np.ndarray) else crop.cpu().numpy()
        margins = (0, self.shape[0] - crop.shape[0], 0, self.shape[1] - crop.shape[1])
        image = cv2.copyMakeBorder(crop, *margins, cv2.BORDER_CONSTANT, value=(PADDING_VALUE,) * 3)
        return np.asarray(image, np.uint8)

    def to_frame_coordinates(self, detections: Detections) -> Detections:
        """Map input pixels to frame pixels, clip the boxes to `region` and drop the empty ones."""
        region = np.array(self.region, np.float32)
        boxes = detections.boxes / np.float32(self.scale) + region[[0, 1, 0, 1]]
        boxes = boxes.clip(region[[0, 1, 0, 1]], region[[2, 3, 2, 3]])
        keypoints = detections.keypoints.copy()
        keypoints[..., :2] = keypoints[..., :2] / self.scale + region[:2]
        has_area = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= _MIN_BOX_SIDE
        return replace(detections, boxes=boxes, keypoints=keypoints)[has_area]


def _pad_side(side: int) -> int:
    return max(side + -side % MAX_STRIDE, 2 * MAX_STRIDE)
