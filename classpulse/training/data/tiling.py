"""Samples people to crop tiles around, and runs the detector on mosaics of those tiles."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import batched
from pathlib import Path

import numpy as np
from torch import Tensor

from classpulse.models.appearance import STRIDES
from classpulse.perception.detection.detections import Detections
from classpulse.perception.detection.detector_input import DetectorInput
from classpulse.perception.detection.matching import compute_containment_matrix
from classpulse.perception.detection.proposals import decode_proposals
from classpulse.perception.runtime.backends import Backend
from classpulse.schemas.behaviors import OTHER, RAISING_HAND, STANDING
from classpulse.schemas.boxes import compute_box_sizes
from classpulse.training.augmentation.arms import paint_arm
from classpulse.training.augmentation.tile_transforms import (
    TILE_SIZE,
    crop_tile,
    occlude_legs,
    sample_background_box,
)
from classpulse.training.data.footage import Person, read_image
from classpulse.training.data.tiles import (
    TilePeople,
    create_map_files,
    quantize_features,
    save_people,
)
from classpulse.training.parallel import count_processes
from classpulse.training.progress import report_progress
from classpulse.video.frames import Frame, Image

MOSAIC_SIDE = 3
"""Tiles per side of one detector input. Neighbours give each tile context instead of padding."""
TILES_PER_MOSAIC = MOSAIC_SIDE**2
BALANCING_EXPONENT = 0.45
"""0 samples people uniformly; 1 samples each (group, class) equally often."""
OTHER_WEIGHT = 0.8
"""Below 1 because `other` also appears next to every anchor."""
BACKGROUND_PROBABILITY = 0.2
HARD_NEGATIVE_PROBABILITY = 0.5
"""That a background tile is cut around a labelled non-person, if the image has one."""
DESK_PROBABILITY = 0.75
PAINTED_ARM_PROBABILITY = 0.3
RAISED_ARM_PROBABILITY = 0.7
MAX_PAINT_DISTANCE = 1.2
"""From the anchor, in units of its box size."""
# Minimum fractions of a box inside a tile.
MIN_VISIBLE_FOR_LABEL, MIN_VISIBLE_FOR_PERSON, MIN_VISIBLE_FOR_PROPOSAL = 0.85, 0.15, 0.5
_IMAGE_CACHE_SIZE = 256
_NO_PROPOSALS = Detections(*(np.zeros(0, np.float32),) * 3)
_TILE_BOX = np.array([[0, 0, TILE_SIZE, TILE_SIZE]], np.float32)


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    group: str
    people: list[Person]
    non_people: Sequence[tuple[float, float, float, float]] = ()


type Anchor = tuple[LabelledImage, int]
"""An image, and the index of the person that a tile is cropped around."""


def plan_mosaics(
    images: Sequence[LabelledImage], tile_count: int, rng: np.random.Generator
) -> list[list[Anchor]]:
    """Return each mosaic's anchors, all of one group, oversampling rare classes and small rooms."""
    anchors: dict[str, list[Anchor]] = defaultdict(list)
    for image in images:
        for person_index in range(len(image.people)):
            anchors[image.group].append((image, person_index))
    weights = {group: _compute_anchor_weights(anchors[group]) for group in anchors}
    total_weight = sum(weight.sum() for weight in weights.values())
    mosaics = []
    for group, weight in weights.items():
        mosaic_count = max(1, round(tile_count / TILES_PER_MOSAIC * weight.sum() / total_weight))
        sampled = rng.choice(len(weight), (mosaic_count, TILES_PER_MOSAIC), p=weight / weight.sum())
        mosaics += [[anchors[group][index] for index in indices] for indices in sampled]
    return mosaics


def _compute_anchor_weights(anchors: Sequence[Anchor]) -> np.ndarray:
    labels = [image.people[index].training_label for image, index in anchors]
    counts = Counter(labels)
    return np.array(
        [
            (OTHER_WEIGHT if label == OTHER else 1) / counts[label] ** BALANCING_EXPONENT
            for label in labels
        ]
    )


def write_tiles(
    directory: Path,
    mosaics: list[list[Anchor]],
    labels: list[str],
    activities: list[str],
    backend: Backend,
    seed: int,
) -> int:
    """Store the feature maps and the people of every tile, and return the tile count."""
    map_files = create_map_files(directory, len(mosaics) * TILES_PER_MOSAIC)
    seeded_mosaics = [((seed, index), anchors) for index, anchors in enumerate(mosaics)]
    render = partial(_render_mosaic, lru_cache(_IMAGE_CACHE_SIZE)(read_image), labels, activities)
    tiles: list[TilePeople] = []
    with ThreadPoolExecutor(count_processes()) as executor:
        rendered = executor.map(render, seeded_mosaics, buffersize=backend.batch_size)
        progress = report_progress(rendered, "mosaics of tiles", len(mosaics))
        for batch in batched(progress, backend.batch_size, strict=False):
            results = backend.run_inference([mosaic for mosaic, _ in batch], _decode_outputs)
            for (_, people), (proposals, levels) in zip(batch, results, strict=True):
                for map_file, level in zip(map_files, levels, strict=True):
                    map_file[len(tiles) : len(tiles) + TILES_PER_MOSAIC] = level
                tiles += [
                    replace(tile, proposals=_select_tile_proposals(proposals, tile_index))
                    for tile_index, tile in enumerate(people)
                ]
    save_people(directory, tiles)
    return len(tiles)


def _render_mosaic(
    read_cached_image: Callable[[Path], Image],
    labels: list[str],
    activities: list[str],
    seeded_anchors: tuple[tuple[int, int], list[Anchor]],
) -> tuple[DetectorInput, list[TilePeople]]:
    seed, anchors = seeded_anchors
    rng, side = np.random.default_rng(seed), MOSAIC_SIDE * TILE_SIZE
    tiles = [
        _render_tile(read_cached_image(source.path), source, index, labels, activities, rng)
        for source, index in anchors
    ]
    images, people = [image for image, _ in tiles], [people for _, people in tiles]
    grid = np.reshape(images, (MOSAIC_SIDE, MOSAIC_SIDE, TILE_SIZE, TILE_SIZE, 3))
    frame = Frame(0, grid.swapaxes(1, 2).reshape(side, side, 3))
    return DetectorInput(frame, (0, 0, side, side), 1.0), people


def _render_tile(
    image: Image,
    source: LabelledImage,
    anchor_index: int,
    labels: list[str],
    activities: list[str],
    rng: np.random.Generator,
) -> tuple[Image, TilePeople]:
    people = source.people
    boxes = np.array([person.box for person in people], np.float32)
    allowed = np.array([person.get_allowed_mask(labels) for person in people])
    person_labels = np.array([person.training_label for person in people])
    if person_labels[anchor_index] == STANDING and rng.random() < DESK_PROBABILITY:
        image, boxes = occlude_legs(image, boxes, anchor_index, rng)
    if rng.random() < BACKGROUND_PROBABILITY:
        target_box = sample_background_box(image, rng)
        if source.non_people and rng.random() < HARD_NEGATIVE_PROBABILITY:
            target_box = np.array(
                source.non_people[int(rng.integers(len(source.non_people)))], np.float32
            )
    else:
        distances = np.abs(boxes - boxes[anchor_index]).max(axis=1)
        is_near = distances < MAX_PAINT_DISTANCE * compute_box_sizes(boxes)[anchor_index]
        is_sampled = rng.random(len(boxes)) < PAINTED_ARM_PROBABILITY
        painted = is_near & (person_labels == OTHER) & is_sampled
        if RAISING_HAND in labels and painted.any():
            image = image.copy()
            for row in np.flatnonzero(painted):
                raised = rng.random() < RAISED_ARM_PROBABILITY
                expanded_box = paint_arm(image, boxes[row], rng, raised=raised)
                if raised:
                    boxes[row], allowed[row] = expanded_box, np.equal(labels, RAISING_HAND)
        target_box = boxes[anchor_index]
    tile = crop_tile(image, boxes, target_box, rng)
    visible_fractions = compute_containment_matrix(tile.boxes, _TILE_BOX)[:, 0]
    allowed[visible_fractions < MIN_VISIBLE_FOR_LABEL] = False
    visible = visible_fractions > MIN_VISIBLE_FOR_PERSON
    return tile.image, TilePeople(
        source.group,
        tile.boxes.clip(0, TILE_SIZE)[visible],
        allowed[visible],
        tile.person_sizes[visible],
        np.array([person.instance for person in people])[visible],
        np.array([person.get_activity_index(activities) for person in people])[visible],
        _NO_PROPOSALS,
    )


def _decode_outputs(
    _: Sequence[DetectorInput], maps: Sequence[Tensor]
) -> list[tuple[Detections, list[np.ndarray]]]:
    """Return, per mosaic, its proposals and per level its maps (TILES_PER_MOSAIC, H, W, C)."""
    levels = []
    for level, stride in zip(maps[2:], STRIDES, strict=True):
        cell_count = TILE_SIZE // stride
        grid = (
            quantize_features(level.float())
            .permute(0, 2, 3, 1)
            .reshape(len(level), MOSAIC_SIDE, cell_count, MOSAIC_SIDE, cell_count, -1)
        )
        levels.append(grid.transpose(2, 3).flatten(1, 2).cpu().numpy())
    mosaics = zip(decode_proposals(*maps[:2]), *levels, strict=True)
    return [(proposals, tile_maps) for proposals, *tile_maps in mosaics]


def _select_tile_proposals(proposals: Detections, tile_index: int) -> Detections:
    """Return the `proposals` that lie mostly in one tile of a mosaic, in that tile's pixels."""
    corner = np.array([tile_index % MOSAIC_SIDE, tile_index // MOSAIC_SIDE], np.float32) * TILE_SIZE
    boxes = proposals.boxes - np.tile(corner, 2)
    keypoints = proposals.keypoints - np.append(corner, np.float32(0))
    inside = compute_containment_matrix(boxes, _TILE_BOX)[:, 0] > MIN_VISIBLE_FOR_PROPOSAL
    return Detections(boxes.clip(0, TILE_SIZE), proposals.scores, keypoints)[inside]
