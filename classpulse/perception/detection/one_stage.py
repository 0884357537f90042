"""The default pose estimator: one forward pass gives boxes, keypoints and appearance scores."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from classpulse.models.appearance import STRIDES, sample_upper_bodies
from classpulse.models.card import get_model_path
from classpulse.models.recognizer import Recognizer, compute_appearance_scores
from classpulse.perception.detection.detections import Detections
from classpulse.perception.detection.detector_input import DetectorInput
from classpulse.perception.detection.proposals import (
    decode_person_head,
    decode_proposals,
    has_detector_support,
    merge_detections,
)
from classpulse.perception.runtime.backends import open_backend
from classpulse.schemas.behaviors import SLEEPING
from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.schemas.settings import Settings

_UNSUPPORTED_AWAKE_FACTOR, _UNSUPPORTED_ASLEEP_FACTOR = 0.6, 0.5
"""Multiply the score of a detection that overlaps none of the detector's proposals."""
_BOX_COUNT_MULTIPLE = 8
"""Box counts are padded to a multiple of this, since each new tensor shape has a set-up cost."""


class OneStageEstimator:
    """Requires the detector weights on which the model's two heads were trained."""

    def __init__(self, settings: Settings, weights: Path) -> None:
        model_path = get_model_path(settings)
        self._backend = open_backend(settings, weights, model_path)
        recognizer = Recognizer.load(model_path).to(self._backend.device)
        self._appearance_head, self._labels = recognizer.appearance_head, recognizer.card.labels
        self.batch_size = self._backend.batch_size

    def estimate_poses(self, inputs: Iterable[DetectorInput]) -> list[Detections]:
        return self._backend.run_inference(inputs, self._decode_outputs)

    def _decode_outputs(
        self, inputs: Sequence[DetectorInput], outputs: Sequence[Tensor]
    ) -> list[Detections]:
        cells, candidates, person_map, *appearance_maps = outputs
        proposals = decode_proposals(cells, candidates)
        results = [
            merge_detections(image_proposals, *peaks)
            for image_proposals, peaks in zip(
                proposals, decode_person_head(person_map), strict=True
            )
        ]
        if self._appearance_head is not None:
            boxes = [detections.boxes for detections in results]
            scores = self._score_appearance(boxes, appearance_maps)
            results = list(
                map(self._attach_appearance_scores, results, proposals, scores, strict=True)
            )
        return list(map(DetectorInput.to_frame_coordinates, inputs, results, strict=True))

    def _score_appearance(self, boxes: list[Floats], maps: Sequence[Tensor]) -> list[Floats]:
        """Return (N, C) scores for each image's `boxes` (N, 4), from one call of the head."""
        assert self._appearance_head is not None
        box_counts = np.array([len(image_boxes) for image_boxes in boxes])
        padded_count = box_counts.max() + -box_counts.max() % _BOX_COUNT_MULTIPLE
        is_valid = np.arange(padded_count) < box_counts[:, None]
        padded_boxes = np.zeros((*is_valid.shape, 4), np.float32)
        padded_boxes[is_valid] = np.concatenate(boxes)
        box_tensor = torch.from_numpy(padded_boxes).to(self._backend.device)
        samples = [
            sample_upper_bodies(feature_map.float(), stride, box_tensor)
            for feature_map, stride in zip(maps, STRIDES, strict=False)
        ]
        summed = sum(samples[1:], samples[0]).contiguous(memory_format=torch.channels_last)
        logits = self._appearance_head([summed])
        scores = compute_appearance_scores(logits, len(self._labels)).cpu().numpy()
        return np.split(scores[is_valid.ravel()], box_counts.cumsum()[:-1])

    def _attach_appearance_scores(
        self, detections: Detections, proposals: Detections, appearance_scores: Floats
    ) -> Detections:
        """Also lower the scores of the detections that only the person head supports."""
        # The person head mistakes a dark plant for a student, and a bag for a head on folded arms.
        # A sleeping student was nearly always awake earlier, and so has a track to continue.
        top_labels = np.take(self._labels, appearance_scores[:, : len(self._labels)].argmax(axis=1))
        factors = np.where(
            top_labels == SLEEPING, _UNSUPPORTED_ASLEEP_FACTOR, _UNSUPPORTED_AWAKE_FACTOR
        )
        is_supported = has_detector_support(detections, proposals)
        scores = detections.scores * np.where(is_supported, 1, factors)
        return replace(detections, appearance_scores=appearance_scores, scores=scores)
