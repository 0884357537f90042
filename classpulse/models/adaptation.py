"""Applies an adaptation to the classifier's logits. Importing it does not load PyTorch."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from classpulse.models.card import get_model_path, read_card
from classpulse.schemas.boxes import compute_box_centers, compute_box_sizes
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.adaptation import Adaptation, AdaptedHead
from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.schemas.settings import Settings

MAX_INPUT = 16.0
_INPUT_STEP = 1 / 64  # exact in float16 up to MAX_INPUT, so stored inputs equal live ones
_GEOMETRY_INPUT_COUNT = 3


def build_adaptation_inputs(
    logits: Floats, image_scores: Floats, boxes: Floats, frame_size: tuple[int, int]
) -> Floats:
    """Return (N, inputs): each behaviour's margin, the image scores, log size, x and y.

    `logits` is (N, labels) with `other` last. `image_scores` is (N, features), and has no columns
    for skeletons alone. Size and position are relative to `frame_size`, as `boxes` are in pixels.
    """
    columns = [
        logits[:, :-1] - logits[:, -1:],
        image_scores,
        np.log(np.maximum(compute_box_sizes(boxes), 1) / frame_size[1]),
        compute_box_centers(boxes) / frame_size,
    ]
    inputs = np.column_stack(columns).clip(-MAX_INPUT, MAX_INPUT)
    return (np.round(inputs / _INPUT_STEP) * _INPUT_STEP).astype(np.float32)


def adapt_logits(
    logits: Floats, inputs: Floats, labels: Sequence[str], heads: Mapping[str, AdaptedHead]
) -> Floats:
    """Return a copy of `logits`, adapted by each head that takes as many columns as `inputs`."""
    adapted = logits.copy()
    for column, label in enumerate(labels[:-1]):
        if (head := heads.get(label)) and len(head.weights) == inputs.shape[1]:
            adapted[:, column] = logits[:, -1] + inputs @ head.weights + head.bias
    return adapted


def compute_model_checksum(settings: Settings) -> str:
    with get_model_path(settings).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_adaptation(path: str | os.PathLike[str] | None, settings: Settings) -> Adaptation | None:
    """Read and check the file at `path`, if one is given."""
    if path is None:
        return None
    adaptation = Adaptation.read(Path(path))
    check_adaptation(adaptation, settings)
    return adaptation


def check_adaptation(adaptation: Adaptation, settings: Settings) -> None:
    """Raise ClasspulseError unless `adaptation` was fitted to the model of `settings`."""
    card = read_card(get_model_path(settings))
    if adaptation.model != compute_model_checksum(settings):
        raise ClasspulseError(
            "The adaptation was fitted to another model. Analyse the reviewed recordings with "
            "this one, and run `classpulse adapt` again: the answers are kept."
        )
    min_count = len(card.labels) - 1 + _GEOMETRY_INPUT_COUNT
    input_counts = (min_count, min_count + card.feature_format.column_count)
    for label, head in adaptation.heads.items():
        if label not in card.labels[:-1] or len(head.weights) not in input_counts:
            raise ClasspulseError(f"The adaptation's head {label!r} does not match the model.")
