"""Image patches around people and non-people, on disk, for training the crop classifier.

Unlike the other files of a data set, the patches show the people in the footage.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from classpulse.perception.crops import compute_crop_squares, render_square
from classpulse.perception.detection.detections import Detections
from classpulse.perception.detection.detector_input import DetectorInput
from classpulse.perception.detection.estimator import PoseEstimator
from classpulse.perception.detection.matching import (
    compute_containment_matrix,
    compute_iou_matrix,
    crop_upper_bodies,
    match_pairs,
)
from classpulse.schemas.behaviors import OTHER, RAISING_HAND
from classpulse.schemas.boxes import compute_box_sizes
from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.training.augmentation.arms import paint_arm
from classpulse.training.data.footage import read_image
from classpulse.training.data.tiling import LabelledImage
from classpulse.training.progress import report_progress
from classpulse.video.frames import Frame, Image

PATCH_SIDE = 256
PATCH_CONTEXT = 2.3
"""The side of a patch, in sides of the upper body. It leaves room for augmentation."""
PAINTED_ARM_PROBABILITY = 0.25
RAISED_ARM_PROBABILITY = 0.65
BACKGROUND_ATTEMPTS = 3
"""Random boxes per image. Those that overlap a person are discarded."""
MAX_BACKGROUND_OVERLAP = 0.25
MIN_DETECTION_IOU = 0.4
PERSON_INPUT_PIXELS = 75
"""Images are scaled to give the median person this size in the detector's input."""
_MAX_INPUT_SIDE = 1920
_PIXELS_FILE, _LABELS_FILE = "patches.bin", "patches.npz"


class _Example(NamedTuple):
    image: Image
    boxes: Floats
    """(2, 4): the labelled box and the detector's, whose shapes differ as they do in production."""
    allowed: Sequence[bool]
    activity: int
    instance: str
    source: str
    """Its label, and how it was made. Sampling is balanced over these."""


@dataclass(frozen=True)
class Patches:
    pixels: np.ndarray
    """(N, PATCH_SIDE, PATCH_SIDE, 3) BGR."""
    boxes: Floats
    """(N, 2, 4) as x1, y1, x2, y2, where the patch spans -1 to 1."""
    allowed: np.ndarray
    """(N, classes). A row with no class is not a person."""
    activities: np.ndarray
    instances: np.ndarray
    sources: np.ndarray
    groups: np.ndarray

    @classmethod
    def read(cls, directory: Path) -> Self:
        pixels = np.memmap(directory / _PIXELS_FILE, np.uint8, "r")
        with np.load(directory / _LABELS_FILE) as stored:
            return cls(pixels.reshape(-1, PATCH_SIDE, PATCH_SIDE, 3), **stored)


def write_patches(
    directory: Path,
    images: Sequence[LabelledImage],
    labels: list[str],
    activities: list[str],
    estimator: PoseEstimator,
    seed: int,
) -> int:
    """Store a patch for every example in `images`, and return the patch count."""
    rng, records = np.random.default_rng(seed), []
    with (directory / _PIXELS_FILE).open("wb") as file:
        for source, image, detections in _detect_people(images, estimator):
            for example in _generate_examples(source, image, detections, labels, activities, rng):
                (square,) = compute_crop_squares(example.boxes.mean(0)[None], PATCH_CONTEXT)
                file.write(render_square(Frame(0, example.image), square, PATCH_SIDE).tobytes())
                boxes = 2 * (example.boxes - np.tile(square[:2], 2)) / (square[2] - square[0]) - 1
                records.append((boxes.astype(np.float32), *example[2:], source.group))
    names = ("boxes", "allowed", "activities", "instances", "sources", "groups")
    columns = dict(zip(names, zip(*records, strict=True), strict=True))
    np.savez(directory / _LABELS_FILE, allow_pickle=False, **columns)
    return len(records)


def _detect_people(
    images: Sequence[LabelledImage], estimator: PoseEstimator
) -> Iterator[tuple[LabelledImage, Image, Detections]]:
    progress = report_progress([image for image in images if image.people], "patches", len(images))
    for batch in batched(progress, estimator.batch_size, strict=False):
        inputs = []
        for source in batch:
            frame = Frame(0, read_image(source.path))
            sizes = compute_box_sizes(np.array([person.box for person in source.people]))
            scale = min(PERSON_INPUT_PIXELS / np.median(sizes), _MAX_INPUT_SIDE / max(frame.size))
            inputs.append(DetectorInput(frame, (0, 0, *frame.size), float(scale)))
        frames = (item.frame.image for item in inputs)
        yield from zip(batch, frames, estimator.estimate_poses(inputs), strict=True)


def _generate_examples(
    source: LabelledImage,
    image: Image,
    detections: Detections,
    labels: list[str],
    activities: list[str],
    rng: np.random.Generator,
) -> Iterator[_Example]:
    """Yield each person, some of them again with a painted arm, and then the non-people."""
    labelled = np.array([person.box for person in source.people], np.float32)
    overlaps = compute_iou_matrix(crop_upper_bodies(labelled), crop_upper_bodies(detections.boxes))
    person_rows, detection_rows = match_pairs(overlaps, MIN_DETECTION_IOU)
    box_pairs = np.stack([labelled, labelled], 1)
    box_pairs[person_rows, 1] = detections.boxes[detection_rows]
    for person, boxes in zip(source.people, box_pairs, strict=True):
        label, allowed = person.training_label or OTHER, person.get_allowed_mask(labels)
        activity = person.get_activity_index(activities)
        yield _Example(image, boxes, allowed, activity, person.instance, label)
        can_paint = RAISING_HAND in labels and label == OTHER and not person.doubt
        if can_paint and rng.random() < PAINTED_ARM_PROBABILITY:
            painted, raised = image.copy(), bool(rng.random() < RAISED_ARM_PROBABILITY)
            expanded_box = paint_arm(painted, boxes[0], rng, raised=raised)
            if raised:
                label, allowed = RAISING_HAND, [name == RAISING_HAND for name in labels]
                boxes = np.stack([expanded_box, boxes[1]])
            yield _Example(painted, boxes, allowed, -1, person.instance, f"painted {label}")

    instance, no_class = source.people[0].instance, [False] * len(labels)
    for box in source.non_people:
        yield _Example(image, np.array([box, box], np.float32), no_class, -1, instance, "object")
    occupied = np.vstack([labelled, detections.boxes])
    for _ in range(BACKGROUND_ATTEMPTS):
        center = rng.uniform(0, 1, 2) * image.shape[1::-1]
        half_sides = rng.choice(compute_box_sizes(labelled)) * rng.uniform(0.35, 0.6, 2)
        boxes = np.tile(np.r_[center - half_sides, center + half_sides], (2, 1)).astype(np.float32)
        if compute_containment_matrix(boxes[:1], occupied).max() < MAX_BACKGROUND_OVERLAP:
            yield _Example(image, boxes, no_class, -1, instance, "background")
