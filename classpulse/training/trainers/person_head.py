"""Trains the person head: a heatmap peak at the centre of each labelled student, and its box."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from classpulse.models.appearance import STRIDES, PersonHead, decode_person_boxes
from classpulse.perception.detection.matching import compute_iou_matrix, crop_upper_bodies
from classpulse.training.augmentation.tile_transforms import TILE_SIZE
from classpulse.training.data.tiles import TilePeople, Tiles
from classpulse.training.trainers.loop import Trainer, TrainingConfig

CONFIG = TrainingConfig("finder", step_count=2200, learning_rate=6e-3, weight_decay=0.05)
BATCH_SIZE = 16
BACKGROUND_WEIGHT = 1.5
"""Per cell."""
PERSON_WEIGHT = 12
"""Per person, divided among the cells that they cover, so that size does not affect it."""
MIN_FOREGROUND_HEAT, MAX_IGNORED_HEAT, MIN_REGRESSION_HEAT = 0.05, 0.2, 0.25
MIN_PROPOSAL_SCORE, MIN_HEAD_CONFIDENCE, MAX_UNLABELLED_IOU = 0.15, 0.6, 0.25
"""A proposal that meets all three is an unlabelled person."""
_CELL_CENTERS = (np.arange(TILE_SIZE // STRIDES[0], dtype=np.float32) + 0.5) * STRIDES[0]


def _render_gaussians(boxes: np.ndarray) -> np.ndarray:
    """Return (N, cells, cells): a Gaussian per box, which is 1 at the cell nearest its centre."""
    centers = (boxes[:, :2] + boxes[:, 2:]) / 2
    sigmas = np.maximum(0.16 * (boxes[:, 2:] - boxes[:, :2]), 0.6 * STRIDES[0])
    profiles = np.exp(-0.5 * ((_CELL_CENTERS - centers[..., None]) / sigmas[..., None]) ** 2)
    profiles /= profiles.max(axis=2, keepdims=True)
    return profiles[:, 1, :, None] * profiles[:, 0, None, :]


def _build_targets(tile: TilePeople) -> np.ndarray:
    """Return (cells, cells, 7): heatmap, heatmap weight, box weight, and x1 y1 x2 y2."""
    is_labelled = tile.allowed.any(axis=1)
    boxes = np.concatenate([np.zeros((1, 4), np.float32), tile.boxes[is_labelled]])  # 0: background
    gaussians = _render_gaussians(boxes)
    weight_per_person = PERSON_WEIGHT / gaussians.sum(axis=(1, 2))
    gaussians[0] = 0
    heatmap, box_indices = gaussians.max(axis=0), gaussians.argmax(axis=0)
    person_weights = weight_per_person[box_indices]
    heatmap_weights = np.where(heatmap > MIN_FOREGROUND_HEAT, person_weights, BACKGROUND_WEIGHT)
    box_weights = heatmap * (heatmap > MIN_REGRESSION_HEAT) * person_weights

    # Ignore unlabelled proposals that have a head. The rest (legs under a desk) are background.
    proposals = tile.proposals
    has_head = proposals.keypoints[:, :5, 2].max(axis=1) > MIN_HEAD_CONFIDENCE
    candidates = proposals.boxes[(proposals.scores > MIN_PROPOSAL_SCORE) & has_head]
    ious = compute_iou_matrix(crop_upper_bodies(candidates), crop_upper_bodies(boxes))
    unlabelled = candidates[ious.max(axis=1) < MAX_UNLABELLED_IOU]
    ignored = np.concatenate([unlabelled, crop_upper_bodies(unlabelled), tile.boxes[~is_labelled]])
    is_ignored = _render_gaussians(ignored).max(axis=0, initial=0) > MIN_FOREGROUND_HEAT
    heatmap_weights[is_ignored & (heatmap < MAX_IGNORED_HEAT)] = 0
    return np.dstack([heatmap, heatmap_weights, box_weights, boxes[box_indices]]).astype(np.float32)


def _compute_detection_loss(output: Tensor, targets: Tensor) -> Tensor:
    """Quality focal loss plus GIoU loss. `output`: (B, 5, H, W). `targets`: (B, H, W, 7)."""
    heatmap, heatmap_weights, box_weights = targets[..., :3].unbind(-1)
    output = output.float().permute(0, 2, 3, 1)
    errors = functional.binary_cross_entropy_with_logits(output[..., 0], heatmap, reduction="none")
    focal_loss = (heatmap_weights * errors * (output[..., 0].sigmoid() - heatmap) ** 2).sum()
    tiles, rows, columns = torch.where(box_weights > 0)
    boxes = decode_person_boxes(output[tiles, rows, columns, 1:], rows, columns)
    box_losses = generalized_box_iou_loss(boxes, targets[tiles, rows, columns, 3:])
    box_loss = (box_weights[tiles, rows, columns] * box_losses).sum()
    return (2 * focal_loss + box_loss) / (40 * len(output))


def train_person_head(
    head: PersonHead, tiles: Tiles, people: Mapping[int, TilePeople], trainer: Trainer
) -> None:
    tile_indices = np.array(list(people))
    head.to(memory_format=torch.channels_last)

    def compute_loss(rng: np.random.Generator) -> Tensor:
        batch = rng.choice(tile_indices, BATCH_SIZE)
        targets = torch.from_numpy(np.stack([_build_targets(people[index]) for index in batch]))
        maps = [level.to(trainer.device) for level in tiles.load_maps(batch, trainer.dtype)]
        return _compute_detection_loss(head(maps), targets.to(trainer.device))

    trainer.fit_network(head, compute_loss, CONFIG)
