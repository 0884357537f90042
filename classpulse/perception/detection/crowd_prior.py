"""A weak detection is probably an occluded student in a crowd, and furniture in an empty room."""

from dataclasses import replace

import numpy as np

from classpulse.perception.detection.detections import HIGH_CONFIDENCE, MIN_CROWD_SIZE, Detections
from classpulse.schemas.behaviors import SLEEPING

MAX_CROWD_FACTOR = 3.5
"""Multiplies the detection scores in a room of twice MIN_CROWD_SIZE or more."""


def apply_crowd_prior(detections: Detections, labels: list[str]) -> Detections:
    """Raise the detection scores in a crowd; a no-op without `appearance_scores`.

    `labels` names the first columns of `appearance_scores`.
    """
    if detections.appearance_scores is None:
        return detections
    # Bags are classified as sleeping, so only the other detections are boosted.
    top_labels = np.take(labels, detections.appearance_scores[:, : len(labels)].argmax(axis=1))
    person_count = np.count_nonzero(detections.scores > HIGH_CONFIDENCE)
    factor = np.interp(person_count, [MIN_CROWD_SIZE, 2 * MIN_CROWD_SIZE], [1, MAX_CROWD_FACTOR])
    scores = detections.scores * np.where(top_labels != SLEEPING, factor, 1)
    return replace(detections, scores=np.minimum(scores, 1))
