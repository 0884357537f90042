"""The recognisers that score the same windows as the main one, behind one interface."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from classpulse.models.card import Card, get_companion_paths, get_enabled_classes
from classpulse.models.recognizer import Recognizer
from classpulse.models.skeleton.layouts import compute_frame_deltas, extract_joints
from classpulse.models.skeleton.stagcn import compute_last_second_weights
from classpulse.schemas import companions as names
from classpulse.schemas.behaviors import OTHER, STANDING
from classpulse.schemas.boxes import is_center_in_polygons
from classpulse.schemas.pipeline.messages import (
    FEATURES,
    OBSERVED,
    FeatureFormat,
    PredictionMessage,
)
from classpulse.schemas.settings import Settings

TEACHER_CANDIDATE_COUNT = 3
GESTURE_SPEED = 0.12
"""The speed of the faster wrist relative to its shoulder, in half torsos per frame."""

_MIN_JOINT_CONFIDENCE = 0.5
_MIN_FACING_SHOULDER_WIDTH = 0.15  # in half torsos
_MIN_WRIST_HEIGHT = 0.25  # above the hip, in half torsos


class Companion(Protocol):
    name: str
    labels: list[str]
    """A disabled class is labelled `other`."""
    feature_format: FeatureFormat | None
    """The features that the windows must have; None if only the skeleton is used."""

    def select_tracks(self, prediction: PredictionMessage) -> np.ndarray:
        """Return an (N,) mask of the tracks to score, given the main model's prediction."""

    def score_windows(self, windows: Tensor) -> Tensor:
        """Return scores (N, labels) for `windows` (N, T, columns)."""


def _select_all_tracks(prediction: PredictionMessage) -> np.ndarray:
    return np.ones(len(prediction.tracks), bool)


class _NetworkCompanion:
    """A separate model file: teacher behaviour or gestures."""

    def __init__(self, recognizer: Recognizer, enabled_labels: set[str]) -> None:
        card, self._recognizer = recognizer.card, recognizer
        self.name: str = card.task
        # A companion's decision is its skeleton score and a threshold.
        self._biases = [
            card.without_appearance.get(name, {}).get("bias", 0) for name in card.labels
        ]
        self.labels = [label if label in enabled_labels else OTHER for label in card.labels]
        self.feature_format = card.feature_format if card.layout == "hand" else None

    def select_tracks(self, prediction: PredictionMessage) -> np.ndarray:
        """The teacher is identified in a later stage, so select the most likely candidates."""
        if self.name != names.TEACHER:
            return _select_all_tracks(prediction)
        origin = prediction.span.origin
        if not origin.teacher:
            return ~_select_all_tracks(prediction)
        if origin.view.teacher_zone:
            boxes = prediction.boxes / np.tile(prediction.span.size, 2)
            return is_center_in_polygons(boxes, [origin.view.teacher_zone])
        teacher_scores = prediction.boxes[:, 3] - prediction.boxes[:, 1]
        if STANDING in prediction.labels:
            teacher_scores = prediction.scores[:, prediction.labels.index(STANDING)]
        return (-teacher_scores).argsort().argsort() < TEACHER_CANDIDATE_COUNT

    def score_windows(self, windows: Tensor) -> Tensor:
        return (self._recognizer(windows) + windows.new_tensor(self._biases)).softmax(1)


class _StanceCompanion:
    """Geometric rules for all tracks: the students' orientation locates the front of the room."""

    name = names.STANCE
    feature_format: FeatureFormat | None = None

    def __init__(self) -> None:
        self.labels = [names.FACING_CAMERA, names.GESTURING]

    def select_tracks(self, prediction: PredictionMessage) -> np.ndarray:
        return _select_all_tracks(prediction) & prediction.span.origin.teacher

    def score_windows(self, windows: Tensor) -> Tensor:
        joints, observed = extract_joints(windows, "body"), windows[..., OBSERVED]
        x, y, confident = joints[..., 0], joints[..., 1], joints[..., 2] > _MIN_JOINT_CONFIDENCE
        facing = (x[..., 5] - x[..., 6] > _MIN_FACING_SHOULDER_WIDTH) & confident[..., 1:3].all(2)
        arms = joints[:, :, 9:11, :2] - joints[:, :, 5:7, :2]
        lifted = (y[..., 9:11] < y[..., 11:13] - _MIN_WRIST_HEIGHT) & confident[..., 9:11]
        wrist_speeds = compute_frame_deltas(arms, observed).norm(dim=3)
        moving = (wrist_speeds * lifted).amax(2) / (2 * GESTURE_SPEED)
        weights = compute_last_second_weights(observed)[..., None]
        return (torch.stack([facing.float(), moving], 2) * weights).sum(1)


def compute_activity_scores(card: Card, windows: Tensor) -> Tensor:
    """Return logits (N, activities), given `other`: the mean over the stages that see pixels."""
    weights = compute_last_second_weights(windows[..., OBSERVED])
    features = (weights.unsqueeze(2) * windows[..., FEATURES]).sum(1)
    return features.unflatten(1, (-1, card.appearance_column_count)).mean(1)[:, len(card.labels) :]


class _ActivityCompanion:
    """The image scores for the kinds of `other`."""

    name = names.ACTIVITIES

    def __init__(self, main_model: Recognizer, enabled_labels: set[str]) -> None:
        self.labels = [
            label if label in enabled_labels else OTHER for label in main_model.card.activities
        ]
        self.feature_format: FeatureFormat | None = main_model.card.feature_format
        self._main_model = main_model

    def select_tracks(self, prediction: PredictionMessage) -> np.ndarray:
        return _select_all_tracks(prediction)

    def score_windows(self, windows: Tensor) -> Tensor:
        return compute_activity_scores(self._main_model.card, windows).softmax(1)


class _BoundaryCompanion:
    """The boundary network's class and start probabilities over the last second."""

    name = names.BOUNDARIES

    def __init__(self, main_model: Recognizer) -> None:
        self.labels = [*main_model.card.boundary_labels, names.STARTS]
        self._label_indices = [
            main_model.card.labels.index(name) for name in main_model.card.boundary_labels
        ]
        self.feature_format: FeatureFormat | None = main_model.card.feature_format
        self._main_model = main_model

    def select_tracks(self, prediction: PredictionMessage) -> np.ndarray:
        return _select_all_tracks(prediction)

    def score_windows(self, windows: Tensor) -> Tensor:
        assert self._main_model.boundaries is not None
        frame_logits = self._main_model.boundaries(windows)
        weights = compute_last_second_weights(windows[..., OBSERVED])
        class_scores = (frame_logits[..., :-2].softmax(2) * weights[..., None]).sum(1)
        start_scores = (frame_logits[..., -2].sigmoid() * (weights > 0)).amax(1, keepdim=True)
        return torch.cat([class_scores[:, self._label_indices], start_scores], 1)


def load_companions(
    settings: Settings, main_model: Recognizer, device: torch.device
) -> list[Companion]:
    """Return the stance rules, and every companion that has an enabled class."""
    enabled = get_enabled_classes(settings)
    companions: list[Companion] = [_StanceCompanion()]
    for task, path in get_companion_paths(settings).items():
        if enabled[task]:
            companions.append(_NetworkCompanion(Recognizer.load(path).to(device), enabled[task]))
    if enabled[names.ACTIVITIES]:
        companions.append(_ActivityCompanion(main_model, enabled[names.ACTIVITIES]))
    if enabled[names.BOUNDARIES]:
        companions.append(_BoundaryCompanion(main_model))
    return companions
