"""The interface that every pose estimator implements."""

from collections.abc import Iterable
from typing import Protocol

from classpulse.perception.detection.detections import Detections
from classpulse.perception.detection.detector_input import DetectorInput


class PoseEstimator(Protocol):
    batch_size: int
    """The number of inputs per call that saturates the hardware."""

    def estimate_poses(self, inputs: Iterable[DetectorInput]) -> list[Detections]:
        """Return each input's detections in frame pixels, down to a score of LOW_CONFIDENCE."""
