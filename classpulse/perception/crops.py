"""The cascade: which tracked people the crop classifier scores, and when.

The appearance head scores everyone in every frame. A crop costs about a quarter of a whole detector
pass, so its result is kept until that person's pixels change or it expires. Only class scores leave
this module.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import cv2
import numpy as np
import torch

from classpulse.models.card import Card
from classpulse.models.crop_classifier import PATCH_SIZE, compute_body_squares
from classpulse.models.recognizer import compute_appearance_scores
from classpulse.perception.detection.detections import Detections
from classpulse.perception.detection.detector_input import PADDING_VALUE
from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.video.frames import Frame, Image

_THUMBNAIL_SIDE = 12
_SAMPLES_PER_CELL = 3


@dataclass(frozen=True)
class CascadeConfig:
    """Raising an interval or a threshold saves time, and delays the detection of a change."""

    max_crops_per_frame: int = 12
    """Bounds the latency of one frame. At 5 frames/s, 60 new people are scored in one second."""
    min_interval_seconds: float = 0.8
    """Between the crops of a person who has changed and is uncertain."""
    refresh_seconds: float = 4.0
    """Between the crops of a person who has changed, or is uncertain."""
    max_age_seconds: float = 20.0
    """Between the crops of anyone."""
    min_uncertain_probability: float = 0.3
    """A person is uncertain if either stage gives the behaviours this total probability."""
    min_change: float = 20.0
    """Gray levels by which the most changed tenth of a person's thumbnail must differ."""
    min_person_logit: float = -1.5
    """A track is hidden while its running average is lower: it is a bag, a plant or a limb."""
    person_logit_smoothing: float = 0.5
    memory_seconds: float = 30.0


_DEFAULT_CONFIG = CascadeConfig()


class CropScorer(Protocol):
    card: Card

    def compute_logits(self, images: Image, coverage: Floats) -> Floats:
        """Run `CropClassifier.forward` on `images` (N, 3, S, S) and `coverage` (N, patches)."""


@dataclass
class _CropResult:
    t: float
    square: Floats
    """x1, y1, x2, y2 of the crop in frame pixels."""
    thumbnail: Floats
    scores: Floats
    person_logit: float


class CropCascade:
    """The latest crop result of each track of one scene."""

    def __init__(self, config: CascadeConfig = _DEFAULT_CONFIG) -> None:
        self._config = config
        self._results: dict[int, _CropResult] = {}

    def add_crop_scores(
        self, scorer: CropScorer, frame: Frame, track_ids: np.ndarray, tracked: Detections
    ) -> tuple[np.ndarray, Detections]:
        """Append the crop scores to `tracked.appearance_scores`, and drop tracks of non-people.

        A track that has no crop result yet gets a copy of the appearance head's scores.
        """
        config, head_scores = self._config, tracked.appearance_scores
        assert head_scores is not None
        self._results = {
            track_id: result
            for track_id, result in self._results.items()
            if frame.t - result.t < config.memory_seconds
        }
        rows = self._select_rows(frame, track_ids, head_scores, len(scorer.card.labels) - 1)
        if rows:
            self._score_crops(scorer, frame, track_ids[rows], tracked.boxes[rows])
        crop_scores, is_person = head_scores.copy(), np.ones(len(track_ids), bool)
        for row, track_id in enumerate(track_ids.tolist()):
            if result := self._results.get(track_id):
                crop_scores[row] = result.scores
                is_person[row] = result.person_logit >= config.min_person_logit
        scored = replace(tracked, appearance_scores=np.hstack([head_scores, crop_scores]))
        return track_ids[is_person], scored[is_person]

    def _select_rows(
        self, frame: Frame, track_ids: np.ndarray, head_scores: Floats, other_column: int
    ) -> list[int]:
        """Return the rows that are due: the oldest results first, then the least like `other`."""
        config, candidates = self._config, []
        for row, track_id in enumerate(track_ids.tolist()):
            other_score = float(head_scores[row, other_column])
            result = self._results.get(track_id)
            if result is None:
                candidates.append((-np.inf, other_score, row))
                continue
            age = frame.t - result.t + 1e-3
            other_score = min(other_score, float(result.scores[other_column]))
            is_uncertain = 1 - np.exp(other_score) >= config.min_uncertain_probability
            is_uncertain |= result.person_logit < 0
            interval_if_changed = (
                config.min_interval_seconds if is_uncertain else config.refresh_seconds
            )
            interval = config.refresh_seconds if is_uncertain else config.max_age_seconds
            if age >= interval or (age >= interval_if_changed and self._has_changed(frame, result)):
                candidates.append((result.t, other_score, row))
        return [row for *_, row in sorted(candidates)[: config.max_crops_per_frame]]

    def _has_changed(self, frame: Frame, result: _CropResult) -> bool:
        differences = np.sort(np.abs(_compute_thumbnail(frame, result.square) - result.thumbnail))
        return bool(differences[-len(differences) // 10 :].mean() >= self._config.min_change)

    def _score_crops(
        self, scorer: CropScorer, frame: Frame, track_ids: np.ndarray, boxes: Floats
    ) -> None:
        architecture = scorer.card.crop_classifier
        assert architecture is not None
        squares = compute_crop_squares(boxes, architecture.context)
        side = architecture.resolution
        images = np.stack([render_square(frame, square, side) for square in squares])
        coverage = compute_patch_coverage(boxes, squares, side // PATCH_SIZE)
        logits = scorer.compute_logits(np.ascontiguousarray(images.transpose(0, 3, 1, 2)), coverage)
        label_count = len(scorer.card.labels)
        scores = compute_appearance_scores(torch.from_numpy(logits[:, :-1]), label_count).numpy()
        for index, track_id in enumerate(track_ids.tolist()):
            person_logit = float(logits[index, -1])
            if previous := self._results.get(track_id):
                smoothing = self._config.person_logit_smoothing
                person_logit += smoothing * (previous.person_logit - person_logit)
            thumbnail = _compute_thumbnail(frame, squares[index])
            self._results[track_id] = _CropResult(
                frame.t, squares[index], thumbnail, scores[index], person_logit
            )


def compute_crop_squares(boxes: Floats, context: float) -> Floats:
    """Return (N, 4): squares of `context` times the upper bodies of `boxes` (N, 4)."""
    centers, sides = (part.numpy() for part in compute_body_squares(torch.tensor(boxes)))
    half_sides = context * sides[:, None] / 2
    return np.hstack([centers - half_sides, centers + half_sides])


def render_square(frame: Frame, square: Floats, side: int) -> Image:
    """Return (side, side, 3) BGR from the full-resolution frame, padded beyond its edges."""
    image = np.full((side, side, 3), PADDING_VALUE, np.uint8)
    region = square.round().clip(0, frame.size * 2).astype(int)
    target = (region - np.tile(square[:2], 2)) * side / (square[2] - square[0])
    left, top, right, bottom = target.round().clip(0, side).astype(int).tolist()
    if right > left and bottom > top:
        pixels = frame.resize_region(tuple(region.tolist()), (right - left, bottom - top))
        image[top:bottom, left:right] = pixels if isinstance(pixels, np.ndarray) else pixels.cpu()
    return image


def compute_patch_coverage(boxes: Floats, squares: Floats, grid_size: int) -> Floats:
    """Return (N, grid_size ** 2): the fraction of each patch of `squares` inside `boxes`."""
    edges = (boxes - np.tile(squares[:, :2], 2)) * grid_size / (squares[:, 2:3] - squares[:, :1])
    fractions = (edges[..., None] - np.arange(grid_size)).clip(0, 1)
    columns, rows = (fractions[:, 2:] - fractions[:, :2]).transpose(1, 0, 2)
    return (rows[:, :, None] * columns[:, None]).reshape(len(boxes), -1).astype(np.float32)


def _compute_thumbnail(frame: Frame, square: Floats) -> Floats:
    """Return flat gray levels with a mean of 0, so that a change of exposure does not count."""
    image = render_square(frame, square, _THUMBNAIL_SIDE * _SAMPLES_PER_CELL)[..., 1]
    cells = cv2.resize(image, (_THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    return (cells - cells.mean()).astype(np.float32).ravel()
