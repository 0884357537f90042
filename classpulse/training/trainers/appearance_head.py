"""Trains the appearance head on the features of upper bodies."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from classpulse.models.appearance import AppearanceHead
from classpulse.training.data.examples import Examples
from classpulse.training.data.tiles import dequantize_features
from classpulse.training.trainers.loop import Trainer, TrainingConfig
from classpulse.training.trainers.losses import compute_cross_entropy, get_primary_classes

CONFIG = TrainingConfig("cue", step_count=1000, learning_rate=4e-3, weight_decay=0.1)
BATCH_SIZE = 96
LABEL_SMOOTHING = 0.02
ACTIVITY_LOSS_WEIGHT = 0.7


def _compute_sampling_probabilities(allowed: np.ndarray) -> np.ndarray:
    """Return (N,): each class is sampled in proportion to the square root of its count."""
    classes = get_primary_classes(allowed)
    weights = np.bincount(classes)[classes] ** -0.5
    return weights / weights.sum()


def train_appearance_head(head: AppearanceHead, examples: Examples, trainer: Trainer) -> None:
    cumulative = _compute_sampling_probabilities(examples.allowed).cumsum()
    allowed = torch.from_numpy(examples.allowed)
    activities = torch.from_numpy(np.where(examples.allowed[:, -1], examples.activities, -1))
    class_count = allowed.shape[1]
    head.to(memory_format=torch.channels_last)

    def compute_loss(rng: np.random.Generator) -> Tensor:
        rows = torch.from_numpy(cumulative[:-1].searchsorted(rng.random(BATCH_SIZE)))
        levels = [
            dequantize_features(level.index_select(0, rows).to(trainer.device), trainer.dtype)
            for level in examples.features
        ]
        # A map's spatial mean mostly encodes the room. Mixing the means across the batch forces
        # the head to use the spatial layout.
        features = torch.stack(head.reduce_channels(levels)).sum(0)
        means = features.mean((2, 3), keepdim=True)
        features = features + (means.roll(1, 0) - means) * torch.rand_like(means[:, :1])
        logits, activity_logits = head([features]).float().tensor_split([class_count], 1)
        smoothing_loss = -LABEL_SMOOTHING * logits.log_softmax(1).mean()
        loss = compute_cross_entropy(logits, allowed[rows].to(trainer.device)) + smoothing_loss
        if activity_logits.shape[1]:
            activity_loss = functional.cross_entropy(
                activity_logits,
                activities[rows].to(trainer.device),
                ignore_index=-1,
                reduction="sum",
            )
            loss = loss + ACTIVITY_LOSS_WEIGHT * activity_loss / BATCH_SIZE
        return loss

    trainer.fit_network(head, compute_loss, CONFIG)
