"""Converts a message's per-track scores into per-person scores in the counter's label order.

Shapes use T for tracks, P for persons and B for behaviours.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from classpulse.schemas.api.intervals import UNREADABLE_VIEW, has_image_fault
from classpulse.schemas.boxes import is_center_in_polygons
from classpulse.schemas.pipeline.messages import CompanionScores, PredictionMessage

_FALLBACK_SCORE = 1e-9  # makes `other` the prediction where no score is readable


class TrackObservations(NamedTuple):
    """The tracks of one message that have a finite box outside the ignore zones.

    An unusable image has no tracks, and an unreadable view has no scores.
    """

    message_rows: np.ndarray
    """(T,): each track's row in the message."""
    track_ids: np.ndarray
    boxes: np.ndarray
    """(T, 4), x1 y1 x2 y2, in fractions of the frame."""
    scores: np.ndarray
    """(T, B); NaN where unreadable."""
    predictions: np.ndarray
    """(T,): the index of the predicted behaviour, or B for `other`."""

    @classmethod
    def from_message(cls, message: PredictionMessage, behaviors: list[str]) -> Self:
        boxes = message.boxes / np.maximum(message.span.size * 2, 1)
        is_ignored = is_center_in_polygons(boxes, message.span.origin.view.ignore_zones)
        is_ignored |= has_image_fault(message.span.flags)
        rows = np.flatnonzero(np.isfinite(boxes).all(axis=1) & ~is_ignored)
        raw_scores = np.where(UNREADABLE_VIEW in message.span.flags, np.nan, message.scores[rows])
        scores, predictions = _align_scores(raw_scores, message.labels, behaviors)
        return cls(rows, message.tracks[rows], boxes[rows], scores, predictions)


@dataclass
class PersonScores:
    """One span's input to the smoother."""

    scores: np.ndarray
    """(P, B); NaN where unreadable, absent or not a student."""
    is_predicted: np.ndarray
    """(P, B): one-hot predictions; all False for `other`."""
    start_probabilities: np.ndarray
    """(P,): the probability that a new instance starts in this span."""

    @classmethod
    def from_tracks(
        cls, scores: np.ndarray, predictions: np.ndarray, rows: np.ndarray, person_count: int
    ) -> Self:
        """Scatter (T, B) `scores` and (T,) `predictions` to the persons in (T,) `rows`."""
        shape = (person_count, scores.shape[1])
        observed = cls(np.full(shape, np.nan), np.zeros(shape, bool), np.zeros(person_count))
        observed.scores[rows] = scores
        observed.is_predicted[rows] = predictions[:, None] == np.arange(scores.shape[1])
        return observed

    def restrict_to_students(self, is_student: np.ndarray) -> None:
        self.scores[~is_student] = np.nan
        self.is_predicted &= is_student[:, None]

    def apply_boundary_scores(
        self, boundaries: CompanionScores, rows: np.ndarray, behaviors: list[str]
    ) -> None:
        """Override the scores that both the classifier and the boundary model provide.

        The last column of `boundaries` is the start probability.
        """
        scores, predictions = _align_scores(
            boundaries.scores[:, :-1], boundaries.labels[:-1], behaviors
        )
        is_overridden = ~np.isnan(self.scores[rows] + scores)
        self.scores[rows] = np.where(is_overridden, scores, self.scores[rows])
        is_predicted = predictions[:, None] == np.arange(len(behaviors))
        has_new_prediction = (is_overridden & is_predicted).any(axis=1, keepdims=True)
        self.is_predicted[rows] = np.where(
            is_overridden, is_predicted, self.is_predicted[rows] & ~has_new_prediction
        )
        self.start_probabilities[rows] = np.nan_to_num(boundaries.scores[:, -1])


def _align_scores(
    scores: np.ndarray, labels: list[str], behaviors: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return (T, B) scores and (T,) predictions from scores with one column per label."""
    padded = np.full((len(scores), len(labels) + 1), np.nan)
    padded[:, :-1] = np.where((scores >= 0) & (scores < np.inf), scores, np.nan)
    columns = [labels.index(name) if name in labels else -1 for name in behaviors]
    other_index = len(behaviors)
    indices = [behaviors.index(name) if name in behaviors else other_index for name in labels]
    candidates = np.where(padded > 0, padded, 0)
    candidates[:, -1] = _FALLBACK_SCORE
    return padded[:, columns], np.array([*indices, other_index])[candidates.argmax(axis=1)]
