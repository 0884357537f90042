"""Trains the boundary network on random concatenations of labelled segments."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from classpulse.models.boundaries import BoundaryNetwork
from classpulse.models.card import Card
from classpulse.models.recognizer import Recognizer
from classpulse.schemas.pipeline.messages import WINDOW_FPS, WINDOW_FRAMES
from classpulse.training.data.dataset import Dataset, HeldOut
from classpulse.training.data.observations import Observations, match_labels
from classpulse.training.trainers.loop import Trainer, TrainingConfig

CONFIG = TrainingConfig("boundaries", step_count=500, learning_rate=3e-3, weight_decay=0.1)
BATCH_SIZE = 64
SAME_CLASS_PROBABILITY = 0.5
"""Joining two segments of one class is not a boundary, so a discontinuity does not predict one."""
BOUNDARY_LOSS_WEIGHT = 3


class LabelledSegment(NamedTuple):
    """One action of one person."""

    rows: np.ndarray
    """(frames, columns)."""
    class_index: int


def collect_segments(
    dataset: Dataset, observations: Observations, held_out: HeldOut, card: Card
) -> list[LabelledSegment]:
    """Return the held-out video segments that have the appearance scores of `card`."""
    required_format = card.feature_format
    rows_by_segment = defaultdict(list)
    for index, messages in observations.items():
        item = dataset.footage[index]
        if item.kind == "still":
            continue
        for match in match_labels(item, messages, held_out):
            message, person = messages[match.message_index], match.person
            has_scores = (
                message.feature_format == required_format and card.with_appearance is not None
            )
            if match.row is not None and person.behavior and has_scores:
                frame_count = max(1, round((message.span.end - message.span.start) * WINDOW_FPS))
                track = message.tracks[match.row] if item.rest_are_other else 0
                key = (index, person.instance, track, card.labels.index(person.behavior))
                rows_by_segment[key].append(message.windows[match.row, -frame_count:])
    return [
        LabelledSegment(np.concatenate(rows, dtype=np.float32), class_index)
        for (*_, class_index), rows in rows_by_segment.items()
    ]


def train_boundary_network(
    recognizer: Recognizer, segments: Sequence[LabelledSegment], trainer: Trainer
) -> None:
    """Add a trained boundary network to `recognizer`, if `segments` has at least two classes."""
    by_class = defaultdict(list)
    for segment in segments:
        by_class[segment.class_index].append(segment)
    if len(by_class) < 2:
        return
    class_count = len(recognizer.card.labels)
    background = class_count - 1
    torch.manual_seed(trainer.seed)
    network = BoundaryNetwork(class_count)

    def sample_window(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return a window (T, columns), and classes (T + 1,) from the frame before it."""
        sequence = [segments[int(rng.integers(len(segments)))]]
        while sum(len(segment.rows) for segment in sequence) < 3 * WINDOW_FRAMES:
            keeps_class = rng.random() < SAME_CLASS_PROBABILITY
            candidates = by_class[sequence[-1].class_index] if keeps_class else segments
            sequence.append(candidates[int(rng.integers(len(candidates)))])
        classes = np.repeat(
            [segment.class_index for segment in sequence],
            [len(segment.rows) for segment in sequence],
        )
        start = rng.integers(1, len(classes) - WINDOW_FRAMES)
        rows = np.concatenate([segment.rows for segment in sequence])
        return rows[start : start + WINDOW_FRAMES], classes[start - 1 : start + WINDOW_FRAMES]

    def compute_loss(rng: np.random.Generator) -> Tensor:
        batch = zip(*(sample_window(rng) for _ in range(BATCH_SIZE)), strict=True)
        windows, classes = (torch.from_numpy(np.array(part)).to(trainer.device) for part in batch)
        previous, current = classes[:, :-1], classes[:, 1:]
        is_change = (previous != current)[:, None]
        starts_and_ends = (
            torch.stack([current != background, previous != background], 1) & is_change
        )
        targets = functional.max_pool1d(starts_and_ends.float(), 3, 1, 1)  # one frame of tolerance
        logits = network(windows).float().mT
        class_loss = functional.cross_entropy(logits[:, :class_count], current)
        boundary_loss = functional.binary_cross_entropy_with_logits(
            logits[:, class_count:], targets
        )
        return class_loss + BOUNDARY_LOSS_WEIGHT * boundary_loss

    trainer.fit_network(network, compute_loss, CONFIG)
    recognizer.boundaries = network.cpu()
    recognizer.card.boundary_labels = [recognizer.card.labels[index] for index in sorted(by_class)]
