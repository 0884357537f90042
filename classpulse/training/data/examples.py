"""Examples for the appearance head and the STAGCN: the tiles' labelled people, as detected."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from classpulse.models.appearance import (
    APPEARANCE_LEVELS,
    CHANNELS,
    GRID_SIZE,
    STRIDES,
    PersonHead,
    sample_upper_bodies,
)
from classpulse.models.card import Card
from classpulse.perception.detection.matching import compute_iou_matrix, match_pairs
from classpulse.perception.detection.proposals import decode_person_head, merge_detections
from classpulse.perception.windows.rows import build_window_rows
from classpulse.schemas.boxes import compute_box_centers, compute_box_sizes
from classpulse.schemas.pipeline.skeleton import Floats, TrackedFrame
from classpulse.training.augmentation.tile_transforms import TILE_SIZE
from classpulse.training.data.dataset import HeldOut
from classpulse.training.data.observations import MIN_MATCH_IOU
from classpulse.training.data.tiles import TilePeople, Tiles, quantize_features
from classpulse.training.precision import enable_autocast
from classpulse.training.progress import report_progress

BATCH_SIZE = 16
BOX_JITTER = 0.05
"""Standard deviation as a fraction of the box size. It compensates for the person head being more
precise on its training data than on new people."""
MAX_OTHERS_PER_TILE = 3
"""A crowded tile has a dozen students of class `other`; only this many become examples."""


@dataclass(frozen=True)
class Examples:
    features: list[Tensor]
    """Per level, (N, GRID_SIZE, GRID_SIZE, C): the quantised features of each upper body."""
    rows: Floats
    """(N, columns): each person as one frame of a window."""
    allowed: np.ndarray
    activities: np.ndarray


def select_training_people(tiles: Tiles, held_out: HeldOut) -> dict[int, TilePeople]:
    """Return the people by tile index, with the labels of held-out people cleared."""
    people = {}
    for tile_index, tile in enumerate(tiles.people):
        is_training = np.array(
            [not held_out.has_example(tile.group, name) for name in tile.instances], bool
        )
        is_training_background = not len(is_training) and not held_out.has_example(tile.group, "")
        if is_training.any() or is_training_background:
            people[tile_index] = replace(tile, allowed=tile.allowed & is_training[:, None])
    return people


def merge_unreadable_classes(allowed: np.ndarray, person_sizes: Floats, card: Card) -> np.ndarray:
    """Return `allowed` (N, classes) with a class and `other` merged on people too small for it."""
    allowed = allowed.copy()
    unreadable_mask = card.compute_unreadable_mask(person_sizes)
    for column in np.flatnonzero(unreadable_mask.any(axis=0)):
        merged = unreadable_mask[:, column] & (allowed[:, column] | allowed[:, -1])
        allowed[merged, column] = allowed[merged, -1] = True
    return allowed


@torch.no_grad()
def collect_examples(
    person_head: PersonHead,
    tiles: Tiles,
    people: Mapping[int, TilePeople],
    card: Card,
    *,
    seed: int,
    device: torch.device,
    run_name: str,
) -> Examples:
    """Sample each selected person's features. `run_name` prefixes the progress output."""
    rng = np.random.default_rng(seed)
    rows_by_tile, allowed_parts = {}, []
    for tile_index, tile in people.items():
        allowed = merge_unreadable_classes(tile.allowed, tile.person_sizes, card)
        others = rng.permutation(np.flatnonzero(allowed[:, -1]))[:MAX_OTHERS_PER_TILE]
        rows = np.concatenate([np.flatnonzero(allowed.any(axis=1) & ~allowed[:, -1]), others])
        rows_by_tile[tile_index] = rows
        allowed_parts.append(allowed[rows])
    example_count = sum(map(len, allowed_parts))
    features = [
        torch.empty(example_count, GRID_SIZE, GRID_SIZE, channel_count, dtype=torch.uint8)
        for channel_count in CHANNELS[:APPEARANCE_LEVELS]
    ]
    window_rows, offset = [], 0
    batches = np.array_split(list(people), len(people) // BATCH_SIZE + 1)
    for tile_indices in report_progress(batches, f"{run_name}: examples", len(batches)):
        maps = tiles.load_maps(tile_indices)
        with enable_autocast(device):
            output = person_head([level.to(device) for level in maps]).float().cpu()
        peaks = decode_person_head(output)
        for batch_index, tile_index in enumerate(tile_indices):
            rows = rows_by_tile[tile_index]
            if not len(rows):
                continue
            frame = _build_detected_frame(people[tile_index], rows, peaks[batch_index])
            noise = rng.normal(0, BOX_JITTER, frame.boxes.shape)
            jitter = noise * compute_box_sizes(frame.boxes)[:, None]
            boxes = torch.from_numpy(frame.boxes + jitter.astype(np.float32))
            for stored, level, stride in zip(features, maps, STRIDES, strict=False):
                sampled = sample_upper_bodies(level[batch_index, None], stride, boxes[None])
                stored[offset : offset + len(rows)] = quantize_features(sampled).permute(0, 2, 3, 1)
            window_rows.append(build_window_rows(frame, np.zeros(len(rows), np.float32)))
            offset += len(rows)
    return Examples(
        features,
        np.concatenate(window_rows),
        np.concatenate(allowed_parts),
        np.concatenate([people[index].activities[rows] for index, rows in rows_by_tile.items()]),
    )


def _build_detected_frame(
    tile: TilePeople, rows: np.ndarray, peaks: list[np.ndarray]
) -> TrackedFrame:
    """Return the people at `rows` with their detected boxes, or the labelled ones if undetected.

    The shape of a labelled box would leak its class.
    """
    detections = merge_detections(tile.proposals, *peaks)
    boxes = tile.boxes.copy()
    keypoints = np.zeros((len(boxes), 17, 3), np.float32)
    keypoints[..., :2] = compute_box_centers(boxes)[:, None]
    labelled, detected = match_pairs(compute_iou_matrix(boxes, detections.boxes), MIN_MATCH_IOU)
    boxes[labelled] = detections.boxes[detected]
    keypoints[labelled] = detections.keypoints[detected]
    return TrackedFrame(0, (TILE_SIZE, TILE_SIZE), rows, boxes[rows], keypoints[rows])
