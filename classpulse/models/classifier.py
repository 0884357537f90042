"""The stage from windows to predictions."""

import logging
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from classpulse.models.adaptation import (
    adapt_logits,
    build_adaptation_inputs,
    compute_model_checksum,
)
from classpulse.models.card import Card, get_model_path
from classpulse.models.companions import Companion, load_companions
from classpulse.models.decision import average_features, build_decision_inputs, compute_logits
from classpulse.models.recognizer import Recognizer, select_device
from classpulse.schemas.behaviors import OTHER
from classpulse.schemas.boxes import compute_box_sizes
from classpulse.schemas.pipeline.adaptation import AdaptedHead
from classpulse.schemas.pipeline.messages import (
    FEATURES,
    HAND_JOINT_COLUMNS,
    WINDOW_FRAMES,
    CompanionScores,
    FeatureFormat,
    Origin,
    PredictionMessage,
    WindowMessage,
)
from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.schemas.settings import Settings

logger = logging.getLogger(__name__)

_CPU_CHUNK_SIZE = 32  # fits the CPU's cache
_GPU_CHUNK_SIZE = 4096
_CHUNK_ALIGNMENT = 8


class Classifier:
    """Runs the main model and the enabled companions on batches of window messages."""

    def __init__(self, settings: Settings, *, companions: bool = True) -> None:
        self.device = select_device(settings.device)
        self._recognizer = Recognizer.load(get_model_path(settings)).to(self.device)
        self._card = self._recognizer.card
        self._chunk_size = _CPU_CHUNK_SIZE if self.device.type == "cpu" else _GPU_CHUNK_SIZE
        self._logged_formats: set[FeatureFormat] = set()
        self._checksum = compute_model_checksum(settings)
        self._logged_models: set[str] = set()
        self.labels = self._card.labels
        self._companions = (
            load_companions(settings, self._recognizer, self.device) if companions else []
        )

    @torch.inference_mode()
    def classify(self, messages: Sequence[WindowMessage]) -> list[PredictionMessage]:
        """Return one prediction message per window message. All windows form one batch."""
        offsets = np.cumsum([0, *(len(message.tracks) for message in messages)])
        row_slices = [slice(start, end) for start, end in pairwise(offsets)]
        column_count = FEATURES.start + (HAND_JOINT_COLUMNS if self._card.layout == "hand" else 0)
        windows = np.zeros((offsets[-1], WINDOW_FRAMES, column_count), np.float32)
        for message, rows in zip(messages, row_slices, strict=True):
            columns = slice(column_count if self._check_features(message) else FEATURES.start)
            windows[rows, :, columns] = message.windows[..., columns]
        skeleton_scores = self._run_in_chunks(self._recognizer, windows)
        predictions = [
            self._decide_behaviors(message, skeleton_scores[rows])
            for message, rows in zip(messages, row_slices, strict=True)
        ]
        for companion in self._companions:
            self._add_companion_scores(companion, messages, predictions)
        return predictions

    def _decide_behaviors(
        self, message: WindowMessage, skeleton_scores: Floats
    ) -> PredictionMessage:
        card = self._card
        decision, windows = card.without_appearance, message.windows[..., : FEATURES.start]
        if card.with_appearance is not None and self._check_features(message):
            decision, windows = card.with_appearance, message.windows
        boxes = message.boxes.astype(np.float32)
        inputs = build_decision_inputs(card, skeleton_scores, windows, boxes)
        logits = compute_logits(decision, self.labels, inputs)
        span = message.span
        head_inputs = build_adaptation_inputs(logits, average_features(windows), boxes, span.size)
        logits = adapt_logits(logits, head_inputs, self.labels, self._select_heads(span.origin))
        return PredictionMessage(
            span=span,
            tracks=message.tracks,
            boxes=message.boxes,
            labels=self.labels,
            scores=mask_unreadable_scores(softmax(logits, axis=1), boxes, card),
            adaptation_inputs=head_inputs,
        )

    def _select_heads(self, origin: Origin) -> dict[str, AdaptedHead]:
        """An adaptation of another model, as after an upgrade, is ignored and logged once."""
        if origin.adaptation is None:
            return {}
        if (checksum := origin.adaptation.model) == self._checksum:
            return origin.adaptation.heads
        if checksum not in self._logged_models:
            self._logged_models.add(checksum)
            logger.warning(
                "Ignoring the adaptation of camera %s, and any other that was fitted to the model "
                "%s. Analyse the reviewed recordings again, and run `classpulse adapt`.",
                origin.camera,
                checksum,
            )
        return {}

    def _check_features(self, message: WindowMessage) -> bool:
        """Return whether the main model can use the message's features.

        If not, it classifies the skeletons alone. That is normal for a source without appearance
        scores. Scores from another model's head, as during an upgrade, and missing hand joints are
        logged once per format.
        """
        actual, expected = message.feature_format, self._card.feature_format
        if actual == expected:
            return True
        is_unexpected = actual.kind == "appearance_scores" or expected.kind == "hand_joints"
        if is_unexpected and len(message.tracks) and actual not in self._logged_formats:
            self._logged_formats.add(actual)
            logger.warning(
                "Camera %s sends features %s (%d columns), but the model expects %s (%d columns). "
                "Ignoring them and using skeletons only. Check that all stages use the same model.",
                message.span.origin.camera,
                *actual,
                *expected,
            )
        return False

    def _add_companion_scores(
        self,
        companion: Companion,
        messages: Sequence[WindowMessage],
        predictions: Sequence[PredictionMessage],
    ) -> None:
        columns = slice(None if companion.feature_format else FEATURES.start)
        batches, targets = [], []
        for message, prediction in zip(messages, predictions, strict=True):
            if companion.feature_format not in (None, message.feature_format):
                continue
            if (selected := companion.select_tracks(prediction)).any():
                batches.append(message.windows[selected][..., columns])
                targets.append((prediction, selected))
        if not batches:
            return
        windows = np.concatenate(batches, dtype=np.float32)
        split_indices = np.cumsum([len(batch) for batch in batches])[:-1]
        outputs = np.split(self._run_in_chunks(companion.score_windows, windows), split_indices)
        for (prediction, selected), output in zip(targets, outputs, strict=True):
            scores = np.full((len(selected), len(companion.labels)), np.nan, np.float32)
            scores[selected] = output
            prediction.companions[companion.name] = CompanionScores(
                labels=companion.labels, scores=scores
            )

    def _run_in_chunks(self, network: Callable[..., Tensor], windows: np.ndarray) -> Floats:
        """Pad each chunk to `_CHUNK_ALIGNMENT`: CPU kernels are compiled and cached per size."""
        row_count, outputs = len(windows), []
        for start in range(0, row_count, self._chunk_size):
            size = min(row_count - start, self._chunk_size)
            padded_size = size + -size % _CHUNK_ALIGNMENT
            rows = np.minimum(np.arange(start, start + padded_size), row_count - 1)
            chunk = torch.from_numpy(windows[rows]).to(self.device)
            outputs.append(network(chunk)[:size].float().cpu().numpy())
        return np.concatenate(outputs) if outputs else np.zeros((0, len(self.labels)), np.float32)


def mask_unreadable_scores(scores: Floats, boxes: Floats, card: Card) -> Floats:
    """Add each unreadable behaviour's probability to `other`, and replace it with NaN, in place.

    `scores` is (N, labels). `boxes` is (N, 4) as x1, y1, x2, y2 in source pixels.
    """
    unreadable_mask = card.compute_unreadable_mask(compute_box_sizes(boxes))
    for column in np.flatnonzero(unreadable_mask.any(axis=0)):
        rows = unreadable_mask[:, column]
        scores[rows, card.labels.index(OTHER)] += scores[rows, column]
        scores[rows, column] = np.nan
    return scores
