"""Infers a camera's rotation and pixel aspect, by running the detector on candidate views.

A view's "evidence" is the sum of the squared scores of the people whose head is above their
shoulders, so about 0.7 per clear person. On classroom images the upright view has 4 to 40 times
the evidence of any other rotation. In a ceiling view every rotation has some, from other people.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from classpulse.perception.detection.detections import HIGH_CONFIDENCE, Detections
from classpulse.perception.detection.detector_input import DetectorInput
from classpulse.perception.detection.estimator import PoseEstimator
from classpulse.perception.view.visibility import has_image_circle
from classpulse.video.frames import Frame, Image
from classpulse.video.transforms import Transform

MIN_EVIDENCE = 1.5
"""Decides from one frame. With less, VOTE_COUNT consecutive searches must agree."""
MIN_DOMINANCE = 2.5
"""The ratio of the best rotation's evidence to the next. Lowering it risks turning a good view."""
MIN_VOTE_EVIDENCE, VOTE_COUNT = 0.6, 3
MIN_WIDENING_GAIN, MIN_HEIGHTENING_GAIN = 1.03, 1.25
"""The ratio of evidence for which a view is stretched. Widening also needs narrow people."""
MAX_RETRY_SECONDS = 10.0
"""An undecided search is repeated after 1 s, then at doubling intervals up to this."""

_PROBE_SIDE = 600  # the square root of a candidate's area, in input pixels
_CLEAR_EVIDENCE, _CLEAR_DOMINANCE = 2.5, 4  # over the opposite rotation: no more are tried
_MIN_CEILING_EVIDENCE = 2.2  # summed over the rotations
_MAX_OTHER_RATIO, _MAX_FISHEYE_OTHER_RATIO = 0.8, 0.4  # other rotations' evidence over the best's
_MIN_CHANGED_FRACTION, _CHANGE_CONTRAST = 0.002, 20  # a search is not repeated on the same image
_WIDESCREEN_ASPECT, _MIN_FRAME_ASPECT, _MAX_FRAME_ASPECT = 16 / 9, 1.2, 2.1
_MIN_STRETCH = 1.25
# `_Probe.shoulder_ratio` is 0.8 to 1.2 in classroom images, and 0.4 to 0.85 at half width.
_WIDENING_FACTORS, _MAX_SHOULDER_RATIOS = (4 / 3, 2), (0.78, 0.88)


@dataclass(frozen=True)
class _Probe:
    """The people in one candidate view."""

    transform: Transform
    weights: np.ndarray
    """(N,) evidence per detection."""
    scores: np.ndarray
    boxes: np.ndarray
    """(N, 4) in fractions of the frame before `transform`."""
    shoulder_ratio: float
    """The median shoulder width over the height of head and neck; alike standing and seated."""

    @property
    def evidence(self) -> float:
        return float(self.weights.sum())


class GeometryEstimator:
    """The transform that makes one camera's frames upright, with square pixels."""

    def __init__(self, estimator: PoseEstimator) -> None:
        self.transform = Transform()
        self.is_unreadable = False
        """People have no common vertical, as seen from the ceiling."""
        self.person_boxes: np.ndarray = np.zeros((0, 4))
        """(N, 4) in fractions of the untransformed frame: the people at the latest key frame."""
        self._estimator = estimator
        self._is_decided = False
        self._next_search_time, self._retry_seconds = -math.inf, 1.0
        self._searched_image: Image | None = None
        self._votes: list[int] = []

    def reopen_search(self) -> None:
        """Check the transform again, as the camera may have been turned."""
        self._is_decided = False

    def update_transform(self, frame: Frame, grayscale: Image) -> None:
        """Search if due. `frame` is untransformed, and `grayscale` shows it."""
        if self._is_decided or frame.t < self._next_search_time or not self._has_changed(grayscale):
            return
        self._searched_image = grayscale
        self._next_search_time = frame.t + self._retry_seconds
        self._retry_seconds = min(2 * self._retry_seconds, MAX_RETRY_SECONDS)
        probes = self._probe_rotations(frame)
        best, *others = sorted(probes, key=lambda probe: -probe.evidence)
        if _is_ceiling_view(best, others, is_fisheye=has_image_circle(grayscale)):
            self.is_unreadable, self._votes = True, []
            return
        self.is_unreadable &= best.evidence < MIN_VOTE_EVIDENCE
        if frame.is_rotation_fixed:
            best = probes[0]
        elif not self._count_vote(best, others[0]):
            return
        if best.evidence >= MIN_EVIDENCE and not frame.is_aspect_fixed:
            best = self._select_aspect(frame, best)
        self.transform = best.transform
        self._is_decided = best.evidence >= MIN_EVIDENCE or (
            len(self._votes) >= VOTE_COUNT and _propose_stretch(frame, best.transform) is None
        )

    def _has_changed(self, grayscale: Image) -> bool:
        """If people are detected, a change elsewhere is a screen or a fan, and no new evidence."""
        if self._searched_image is None:
            return True
        is_changed = cv2.absdiff(grayscale, self._searched_image) > _CHANGE_CONTRAST
        boxes = self.person_boxes if len(self.person_boxes) else np.array([[0, 0, 1, 1]])
        regions = (boxes * np.tile(grayscale.shape[::-1], 2)).astype(int)
        changed_count = sum(is_changed[y1:y2, x1:x2].sum() for x1, y1, x2, y2 in regions)
        return bool(changed_count > _MIN_CHANGED_FRACTION * grayscale.size)

    def _count_vote(self, best: _Probe, second: _Probe) -> bool:
        """Return whether the rotation of `best` is established."""
        rotation = best.transform.rotation
        if best.evidence < MIN_VOTE_EVIDENCE:
            return False
        if best.evidence < MIN_DOMINANCE * second.evidence:
            self._votes = []
            return False
        self._votes = [vote for vote in self._votes[-VOTE_COUNT:] if vote == rotation] + [rotation]
        return best.evidence >= MIN_EVIDENCE or len(self._votes) >= VOTE_COUNT

    def _probe_rotations(self, frame: Frame) -> list[_Probe]:
        """The first probe is the current view."""
        transforms = [
            replace(self.transform, rotation=(self.transform.rotation + turn) % 360)
            for turn in (0, 180, 90, 270)
        ]
        current, opposite = probes = self._run_probes(frame, transforms[:2])
        if current.evidence >= max(_CLEAR_EVIDENCE, _CLEAR_DOMINANCE * opposite.evidence):
            return probes
        return probes + self._run_probes(frame, transforms[2:])

    def _select_aspect(self, frame: Frame, current: _Probe) -> _Probe:
        """Stretch only if the frame's shape, the people's shape and the detector all agree."""
        stretch = _propose_stretch(frame, current.transform)
        if stretch is None:
            return current
        is_stretched = current.transform.pixel_aspect != 1
        other_transform = replace(current.transform, pixel_aspect=1.0 if is_stretched else stretch)
        (other,) = self._run_probes(frame, [other_transform])
        widening = other_transform.pixel_aspect / current.transform.pixel_aspect
        widening **= -1 if current.transform.rotation % 180 else 1
        # A mild stretch is within the variety of people, so it needs narrower ones.
        max_ratio = np.interp(widening, _WIDENING_FACTORS, _MAX_SHOULDER_RATIOS)
        min_gain = MIN_WIDENING_GAIN if widening > 1 else MIN_HEIGHTENING_GAIN
        is_better = other.evidence >= min_gain * current.evidence and (
            widening < 1 or current.shoulder_ratio < max_ratio
        )
        return other if is_better else current

    def _run_probes(self, frame: Frame, transforms: list[Transform]) -> list[_Probe]:
        views = [frame.apply_transform(transform) for transform in transforms]
        results = self._estimator.estimate_poses(
            DetectorInput(view, (0, 0, *view.size), _PROBE_SIDE / math.sqrt(math.prod(view.size)))
            for view in views
        )
        return [
            _summarize_view(transform, view.size, detections)
            for transform, view, detections in zip(transforms, views, results, strict=True)
        ]


def unrotate_boxes(boxes: np.ndarray, rotation: int) -> np.ndarray:
    """Map `boxes` (N, 4), in fractions of a frame, to the frame before its clockwise `rotation`."""
    for _ in range(rotation // 90):
        boxes = boxes[:, [1, 2, 3, 0]] * [1, -1, 1, -1] + [0, 1, 0, 1]
    return boxes


def _propose_stretch(frame: Frame, transform: Transform) -> float | None:
    """Return the pixel aspect that gives `frame` a sensor's shape, or None if it has one.

    Recorders halve the width or the height; other anamorphic formats are 16:9.
    """
    aspect = frame.size[0] / frame.size[1]
    if transform.rotation % 180 and aspect < 1 / _MIN_FRAME_ASPECT:
        return None  # a landscape view that was stored on its side
    halved = (
        factor for factor in (2.0, 0.5) if _MIN_FRAME_ASPECT <= aspect * factor <= _MAX_FRAME_ASPECT
    )
    stretch = next(halved, _WIDESCREEN_ASPECT / aspect)
    return None if 1 / _MIN_STRETCH < stretch < _MIN_STRETCH else stretch


def _summarize_view(transform: Transform, size: tuple[int, int], people: Detections) -> _Probe:
    face, shoulders = people.keypoints[:, :5], people.keypoints[:, 5:7]
    heads = (face[..., :2] * face[..., 2:]).sum(axis=1) / (face[..., 2:].sum(axis=1) + 1e-6)
    necks = shoulders[..., :2].mean(axis=1)
    is_upright = (
        (people.scores > HIGH_CONFIDENCE)
        & (shoulders[..., 2].min(axis=1) > 0.5)
        & (2 * (necks - heads)[:, 1] > np.linalg.norm(necks - heads, axis=1))  # within 60 degrees
    )
    shoulder_widths = np.abs(shoulders[:, 0, 0] - shoulders[:, 1, 0])
    ratios = (shoulder_widths.clip(1) / (necks[:, 1] - people.boxes[:, 1]).clip(1))[is_upright]
    boxes = unrotate_boxes(people.boxes / np.tile(size, 2), transform.rotation)
    shoulder_ratio = float(np.median(ratios)) if len(ratios) else 1.0
    return _Probe(transform, people.scores**2 * is_upright, people.scores, boxes, shoulder_ratio)


def _is_ceiling_view(best: _Probe, others: list[_Probe], *, is_fisheye: bool) -> bool:
    """Whether the other rotations show about as many further people as `best` shows."""
    known = best.boxes[(best.weights > 0) | (best.scores > 2 * HIGH_CONFIDENCE)]
    other_evidence = 0.0
    for probe in others:
        centers = (probe.boxes[:, None, :2] + probe.boxes[:, None, 2:]) / 2
        is_known = ((centers > known[:, :2]) & (centers < known[:, 2:])).all(axis=2).any(axis=1)
        other_evidence += probe.weights[~is_known].sum()
    if is_fisheye:
        max_other_evidence = _MAX_FISHEYE_OTHER_RATIO * best.evidence
        return best.evidence < MIN_EVIDENCE or other_evidence > max_other_evidence
    return (
        best.evidence + other_evidence >= _MIN_CEILING_EVIDENCE
        and other_evidence > _MAX_OTHER_RATIO * best.evidence
    )
