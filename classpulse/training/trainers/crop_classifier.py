"""Fine-tunes the crop classifier, end to end, on augmented patches."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from timm.layers import resample_abs_pos_embed
from torch import Tensor
from torch.nn import functional

from classpulse.models.card import Card
from classpulse.models.crop_classifier import CropClassifier
from classpulse.models.recognizer import Recognizer
from classpulse.schemas.settings import Settings
from classpulse.training.augmentation.crops import augment_crops
from classpulse.training.data.dataset import HeldOut
from classpulse.training.data.patches import Patches
from classpulse.training.trainers.backbone_weights import load_backbone_weights
from classpulse.training.trainers.loop import Trainer, TrainingConfig
from classpulse.training.trainers.losses import compute_cross_entropy

CONFIG = TrainingConfig(
    "crop_classifier", step_count=330, learning_rate=1.2e-4, weight_decay=0.05, max_gradient_norm=1
)
MIN_BATCH_SIZE, MAX_BATCH_SIZE = 8, 32
EPOCH_COUNT = 8
"""Sets the batch size, so that a small data set trains in proportionally less time."""
LAYER_DECAY = 0.85
"""Each block's learning rate, relative to the next block's. Early blocks keep their pretraining."""
NEW_LAYER_RATE_FACTOR = 10
LABEL_SMOOTHING = 0.05
KEPT_PATCH_FRACTION = 0.62
"""Dropping the other patches, mostly outside the box, regularises and saves as much time."""
ACTIVITY_LOSS_WEIGHT = PERSON_LOSS_WEIGHT = 0.5
BALANCING_EXPONENT = 0.5
"""0 samples patches uniformly; 1 samples each (group, source) equally often."""
SYNTHETIC_WEIGHT = 0.5
"""Of painted arms and random background."""
MIN_GROUP_SIZE = 100
"""Smaller groups are balanced as one, or a few clips of one person would outweigh a room."""


def create_crop_classifier(card: Card, settings: Settings) -> CropClassifier:
    """Return the pretrained backbone with an untrained head."""
    assert card.crop_classifier is not None
    network = CropClassifier(card.crop_classifier, card.appearance_column_count)
    weights = load_backbone_weights(card.crop_classifier.backbone, settings)
    grid_size = list(network.backbone.patch_embed.grid_size)
    weights["pos_embed"] = resample_abs_pos_embed(weights["pos_embed"].float(), grid_size)
    network.backbone.load_state_dict({key: weights[key] for key in network.backbone.state_dict()})
    return network


def train_crop_classifier(
    network: CropClassifier, card: Card, patches: Patches, held_out: HeldOut, trainer: Trainer
) -> None:
    architecture, class_count = card.crop_classifier, len(card.labels)
    assert architecture is not None
    weights = _compute_sampling_weights(patches, held_out)
    cumulative_probabilities = (weights / weights.sum()).cumsum()
    sample_count = EPOCH_COUNT * int(np.count_nonzero(weights))
    batch_size = int(np.clip(sample_count // CONFIG.step_count, MIN_BATCH_SIZE, MAX_BATCH_SIZE))
    config = replace(CONFIG, step_count=min(CONFIG.step_count, sample_count // batch_size))

    def compute_loss(rng: np.random.Generator) -> Tensor:
        rows = cumulative_probabilities[:-1].searchsorted(rng.random(batch_size))
        first_boxes, second_boxes = patches.boxes[rows].transpose(1, 0, 2)
        blend = rng.uniform(-0.5, 1.5, (batch_size, 1)).clip(0, 1).astype(np.float32)
        boxes = first_boxes + blend * (second_boxes - first_boxes)
        arrays = (patches.pixels[rows], boxes, patches.allowed[rows], patches.activities[rows])
        pixels, boxes, allowed, activities = (
            torch.from_numpy(array).to(trainer.device) for array in arrays
        )
        with torch.autocast(trainer.device.type, enabled=False):
            images, coverage = augment_crops(pixels, boxes, architecture)
        priorities = torch.rand_like(coverage) + 0.35 * coverage
        kept = priorities.topk(round(KEPT_PATCH_FRACTION * coverage.shape[1])).indices
        class_logits, activity_logits, person_logits = (
            network(images, coverage, kept).float().tensor_split([class_count, -1], 1)
        )
        is_person = allowed.any(1, keepdim=True)
        loss = compute_cross_entropy(class_logits, allowed | ~is_person)
        loss -= LABEL_SMOOTHING * (class_logits.log_softmax(1) * is_person).mean()
        person_loss = functional.binary_cross_entropy_with_logits(person_logits, is_person.float())
        if card.activities:
            activity_loss = functional.cross_entropy(
                activity_logits, activities, ignore_index=-1, reduction="sum"
            )
            loss += ACTIVITY_LOSS_WEIGHT * activity_loss / batch_size
        return loss + PERSON_LOSS_WEIGHT * person_loss

    trainer.fit_network(network, compute_loss, config, _group_parameters(network))


def average_crop_classifiers(recognizers: Sequence[Recognizer]) -> dict[str, Tensor]:
    """Return the compressed mean of the folds' weights, which has learnt from every room.

    Networks fine-tuned from one checkpoint can be averaged (Wortsman et al., "Model soups", 2022).
    """
    networks = [
        CropClassifier.from_compressed(item.card, item.crop_weights) for item in recognizers
    ]
    states = [network.state_dict() for network in networks]
    means = {key: torch.stack([state[key] for state in states]).mean(0) for key in states[0]}
    networks[0].load_state_dict(means)
    return networks[0].compress_weights()


def _compute_sampling_weights(patches: Patches, held_out: HeldOut) -> np.ndarray:
    """Return (N,), which is 0 for held-out patches."""
    is_training = ~np.array(
        list(map(held_out.has_example, patches.groups, patches.instances, strict=True))
    )
    _, group_indices, sizes = np.unique(patches.groups, return_inverse=True, return_counts=True)
    groups = np.where(sizes[group_indices] < MIN_GROUP_SIZE, "", patches.groups)
    _, strata = np.unique(groups + "\n" + patches.sources, return_inverse=True)
    counts = np.maximum(np.bincount(strata, is_training), 1)
    is_synthetic = np.strings.startswith(patches.sources, "painted")
    is_synthetic |= patches.sources == "background"
    weights = is_training / counts[strata] ** BALANCING_EXPONENT
    return weights * np.where(is_synthetic, SYNTHETIC_WEIGHT, 1)


def _group_parameters(network: CropClassifier) -> list[dict[str, Any]]:
    """Return optimizer groups with layer-wise learning rates, and decay on matrices only."""
    depth, groups = len(network.backbone.blocks), defaultdict(list)
    for name, parameter in network.named_parameters():
        match name.split("."):
            case ["backbone", "blocks", index, *_]:
                factor = LAYER_DECAY ** (depth - int(index))
            case ["backbone", "norm", *_]:
                factor = 1
            case ["backbone", *_]:
                factor = LAYER_DECAY ** (depth + 1)
            case _:
                factor = NEW_LAYER_RATE_FACTOR
        groups[factor, parameter.ndim == 2].append(parameter)
    return [
        {
            "params": parameters,
            "lr": CONFIG.learning_rate * factor,
            "weight_decay": CONFIG.weight_decay * is_matrix,
        }
        for (factor, is_matrix), parameters in groups.items()
    ]
