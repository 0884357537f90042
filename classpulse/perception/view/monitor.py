"""Runs the checks of one camera's view on each frame, before the detector."""

from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from classpulse.perception.detection.detections import HIGH_CONFIDENCE, Detections
from classpulse.perception.detection.estimator import PoseEstimator
from classpulse.perception.view.freeze import LONG_REPEAT_SECONDS, FreezeDetector
from classpulse.perception.view.geometry import GeometryEstimator, unrotate_boxes
from classpulse.perception.view.visibility import VisibilityChecker
from classpulse.schemas.api.intervals import IMAGE_DARK, IMAGE_FROZEN, UNREADABLE_VIEW
from classpulse.schemas.pipeline.skeleton import TrackedFrame
from classpulse.video.frames import Frame, Image
from classpulse.video.transforms import Transform

_MAX_HOLD_SECONDS = 2 * LONG_REPEAT_SECONDS


@dataclass(frozen=True)
class ViewObservation:
    frame: Frame
    """Upright, with square pixels. All later coordinates refer to it."""
    grayscale: Image
    """`frame`, downsampled."""
    transform: Transform
    """From the decoded frame to `frame`."""
    fault: str | None
    """The `image_*` flag of an unusable image, on which the detector does not run."""
    is_unreadable: bool
    is_mostly_black: bool
    suspected_freeze_start: float | None
    """Frames after this time may yet turn out to be frozen."""

    def get_flags(self, person_count: int) -> frozenset[str]:
        """A mostly black image in which nobody is found is no evidence of an empty room."""
        if self.fault or (self.is_mostly_black and not person_count):
            return frozenset({self.fault or IMAGE_DARK})
        return frozenset({UNREADABLE_VIEW} if self.is_unreadable else ())


class ViewMonitor:
    def __init__(self, estimator: PoseEstimator, grayscale_size: tuple[int, int]) -> None:
        self._estimator, self._grayscale_size = estimator, grayscale_size
        self._visibility, self._freeze = VisibilityChecker(), FreezeDetector()
        self._source_size: tuple[int, int] | None = None
        self.geometry = GeometryEstimator(estimator)

    def observe_frame(self, source: Frame) -> ViewObservation:
        """Frames must arrive in time order."""
        if source.size != self._source_size:
            self._source_size, self.geometry = source.size, GeometryEstimator(self._estimator)
        geometry, t = self.geometry, source.t
        # The checks use the stored orientation, in which a clock is at the top or the bottom.
        grayscale = source.to_grayscale(self._grayscale_size)
        is_frozen = self._freeze.observe_frame(t, grayscale)
        fault = self._visibility.find_fault(t, grayscale) or (IMAGE_FROZEN if is_frozen else None)
        if fault is None:
            geometry.update_transform(source, grayscale)
        frame = source.apply_transform(geometry.transform)
        return ViewObservation(
            frame,
            frame.to_grayscale(self._grayscale_size) if geometry.transform.rotation else grayscale,
            geometry.transform,
            fault,
            geometry.is_unreadable,
            self._visibility.is_mostly_black,
            self._freeze.suspected_since,
        )

    def set_people(self, view: ViewObservation, detections: Detections) -> None:
        """Store the `detections` of a key frame, before the next frame is observed."""
        boxes = detections.boxes[detections.scores > HIGH_CONFIDENCE] / np.tile(view.frame.size, 2)
        boxes = unrotate_boxes(boxes, view.transform.rotation)
        self._freeze.person_boxes = self.geometry.person_boxes = boxes


def clear_tracks(tracked: TrackedFrame, flags: frozenset[str]) -> TrackedFrame:
    """Return `tracked` with no people and with `flags`. The arrays keep their columns."""
    arrays: dict[str, Any] = {
        name: x[:0] for name, x in vars(tracked).items() if isinstance(x, np.ndarray)
    }
    return replace(tracked, flags=flags, **arrays)


def backdate_freezes(
    results: Iterable[tuple[ViewObservation, TrackedFrame]],
) -> Generator[TrackedFrame]:
    """Yield a recording's frames, with each freeze flagged from its start, not its confirmation."""
    held: deque[TrackedFrame] = deque()
    for view, tracked in results:
        held.append(tracked)
        if view.fault == IMAGE_FROZEN:
            yield from (clear_tracks(frame, tracked.flags) for frame in held)
            held.clear()
        start = tracked.t if view.suspected_freeze_start is None else view.suspected_freeze_start
        while held and held[0].t <= max(start, tracked.t - _MAX_HOLD_SECONDS):
            yield held.popleft()
    yield from held
