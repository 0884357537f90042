"""The one decision on behaviour: a linear layer over the evidence on each person."""

from typing import get_args

import numpy as np
from scipy.special import expit

from classpulse.models.blend import Decision, DecisionInput
from classpulse.models.card import Card
from classpulse.models.skeleton.posture_rules import detect_unambiguous_postures
from classpulse.schemas.behaviors import RAISING_HAND, STANDING
from classpulse.schemas.boxes import compute_box_centers, compute_box_sizes
from classpulse.schemas.pipeline.messages import (
    FEATURES,
    OBSERVED,
    WINDOW_FPS,
    select_latest_rows,
)
from classpulse.schemas.pipeline.skeleton import Floats

INPUT_NAMES: tuple[DecisionInput, ...] = get_args(DecisionInput)

_MIN_SIZE_PIXELS, _REFERENCE_SIZE_PIXELS, _MAX_SIZE_PIXELS = 40, 80, 130
_BASE_RATE = 0.1
_PRIOR_STUDENT_COUNT = 5  # pseudo-count that shrinks a small class's rate to _BASE_RATE
_ACTIVE_MARGIN = 2.0  # above the baseline, at which a person counts as half doing the behaviour
_MAX_BASELINE = -0.5
_NEIGHBOR_DISTANCE = 1.0  # between box centres, in box sizes


def average_features(windows: np.ndarray) -> Floats:
    """Return (N, features): the mean of `windows` (N, T, columns) over the last observed second."""
    observed = windows[..., OBSERVED].astype(np.float32)
    weights = observed * (observed[:, ::-1].cumsum(1)[:, ::-1] <= WINDOW_FPS)
    weights /= np.maximum(weights.sum(1, keepdims=True), 1)
    return (weights[:, None] @ windows[..., FEATURES].astype(np.float32))[:, 0]


def build_decision_inputs(
    card: Card, skeleton_scores: Floats, windows: np.ndarray, boxes: Floats
) -> Floats:
    """Return (N, labels, INPUT_NAMES) for the N people of one message.

    `skeleton_scores` is (N, labels) log-probabilities and `boxes` (N, 4) in source pixels. If
    `windows` (N, T, columns) has no appearance scores, the inputs that need them are 0.
    """
    labels, sizes = card.labels, compute_box_sizes(boxes)
    relative_sizes = sizes.clip(_MIN_SIZE_PIXELS, _MAX_SIZE_PIXELS) / _REFERENCE_SIZE_PIXELS
    values: dict[DecisionInput, np.ndarray] = {
        "bias": np.ones(1),
        "size": np.log(relative_sizes)[:, None],
        "skeleton": _compute_margins(skeleton_scores),
    }
    if card.layout == "body" and len(boxes):
        seated, hand_raised = detect_unambiguous_postures(select_latest_rows(windows))
        values["posture"] = np.outer(hand_raised, np.equal(labels, RAISING_HAND)).astype(int)
        values["posture"] -= np.outer(seated, np.equal(labels, STANDING))
        if windows.shape[2] > FEATURES.start:
            features = average_features(windows)
            image_margins = values["appearance"] = _compute_margins(features[:, : len(labels)])
            if card.crop_classifier:
                crop_scores = features[:, card.appearance_column_count :][:, : len(labels)]
                image_margins = values["crop"] = _compute_margins(crop_scores)
            values["class_rate"] = _compute_class_rates(image_margins)
            values["neighbor"] = _compute_neighbor_leads(image_margins, boxes, sizes)
    inputs = np.zeros((*skeleton_scores.shape, len(INPUT_NAMES)), np.float32)
    for name, value in values.items():
        inputs[..., INPUT_NAMES.index(name)] = value
    return inputs


def to_weight_matrix(decision: Decision, labels: list[str]) -> Floats:
    """Return (labels, INPUT_NAMES). The row of `other` is 0: each logit is a margin over it."""
    rows = [[decision.get(label, {}).get(name, 0) for name in INPUT_NAMES] for label in labels]
    return np.array(rows, np.float32)


def compute_logits(decision: Decision, labels: list[str], inputs: Floats) -> Floats:
    """Return (N, labels) for the output of `build_decision_inputs`."""
    return (inputs * to_weight_matrix(decision, labels)).sum(axis=2)


def _compute_margins(log_probabilities: Floats) -> Floats:
    return log_probabilities - log_probabilities[:, -1:]


def _compute_class_rates(margins: Floats) -> Floats:
    """Return (N, labels): the log of each behaviour's rate among the others, over _BASE_RATE.

    Hands go up together, after a question. An uncertain hand in a quiet class is probably a chin
    resting on a hand.
    """
    # The margins have a different offset in each room, so they are relative to the lower quartile.
    baselines = np.minimum(np.quantile(margins, 0.25, axis=0), _MAX_BASELINE)
    probabilities = expit(3 * (margins - baselines - _ACTIVE_MARGIN))
    counts = probabilities.sum(axis=0) - probabilities + _BASE_RATE * _PRIOR_STUDENT_COUNT
    return np.log(counts / (len(margins) - 1 + _PRIOR_STUDENT_COUNT) / _BASE_RATE)


def _compute_neighbor_leads(margins: Floats, boxes: Floats, sizes: Floats) -> Floats:
    """Return (N, labels): by how much the strongest adjacent person's evidence exceeds one's own.

    One arm or phone appears in the crops of several people, and belongs to the clearest of them.
    """
    centers = compute_box_centers(boxes)
    distances = np.linalg.norm(centers[:, None] - centers, axis=2)
    is_adjacent = distances < _NEIGHBOR_DISTANCE * np.maximum(sizes[:, None], sizes)
    probabilities = expit(margins)
    return (is_adjacent[..., None] * probabilities).max(axis=1) - probabilities
