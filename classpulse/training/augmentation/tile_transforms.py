"""Crops a training tile around one person, with random scale, colour, blur and compression.

All boxes are x1 y1 x2 y2, in pixels.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from classpulse.models.appearance import MAX_PERSON_PIXELS
from classpulse.perception.detection.detector_input import PADDING_VALUE
from classpulse.schemas.boxes import compute_box_sizes
from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.video.frames import Image

TILE_SIZE = 256
MIN_PERSON_SIZE, MODAL_PERSON_SIZE, MAX_PERSON_SIZE = 50.0, 115.0, 185.0
"""The sizes at which the region of interest presents people to the detector."""
MIRROR_PROBABILITY = 0.15
"""Low because most people raise their right hand: 0.5 reduces accuracy."""
LOW_RESOLUTION_PROBABILITY = 0.3
MIN_SIZE_FOR_LOW_RESOLUTION = 80
GRAY_BORDER_PROBABILITY = 0.4
SUPERSAMPLING_SCALE = 0.6
"""Below this scale, a tile is rendered at twice the size and averaged, to avoid aliasing."""
CHANNEL_SHUFFLE_PROBABILITY = 0.08
GRAYSCALE_PROBABILITY = 0.05
BLUR_PROBABILITY = 0.12
JPEG_PROBABILITY = 0.3
FULL_LENGTH_ASPECT = 2.3
"""Height over width, from which a box is taken to include the legs."""


@dataclass(frozen=True)
class Tile:
    image: Image
    boxes: Floats
    person_sizes: Floats
    """(N,): each person's effective resolution in pixels, which upscaling does not increase."""


def crop_tile(image: Image, boxes: Floats, target_box: Floats, rng: np.random.Generator) -> Tile:
    """Return a tile that contains `target_box`, with all `boxes` (N, 4) in its coordinates."""
    size = float(compute_box_sizes(target_box[None])[0])
    extent = target_box[2:] - target_box[:2]
    max_size = float(np.clip(2.5 * size, MIN_PERSON_SIZE + 10, MAX_PERSON_SIZE))
    log_sizes = np.log([MIN_PERSON_SIZE, min(max_size, MODAL_PERSON_SIZE), max_size])
    scale = float(np.exp(rng.triangular(*log_sizes))) / size
    stretch = np.exp(rng.uniform(-0.15, 0.15) * np.array([1, -1]))
    scale = min(scale, MAX_PERSON_PIXELS / float((extent * stretch).max()))
    angle = np.radians(rng.normal(0, 4))
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    flip = [-1 if rng.random() < MIRROR_PROBABILITY else 1, 1]
    linear = rotation @ np.diag(scale * stretch * flip)
    margin = (TILE_SIZE - extent * scale * stretch) / 2
    center_in_tile = TILE_SIZE / 2 + 0.7 * margin * rng.uniform(-1, 1, 2)
    translation = center_in_tile - linear @ (target_box[:2] + target_box[2:]) / 2

    # Distant people have few pixels, so some tiles are rendered small and upscaled.
    is_coarse = size > MIN_SIZE_FOR_LOW_RESOLUTION and rng.random() < LOW_RESOLUTION_PROBABILITY
    resolution = rng.uniform(0.45, 1) if is_coarse else 1.0
    side = round(TILE_SIZE * resolution)
    border = (
        [PADDING_VALUE] * 3
        if rng.random() < GRAY_BORDER_PROBABILITY
        else rng.integers(0, 256) + rng.normal(0, 15, 3)
    )
    supersampling = 2 if scale * resolution < SUPERSAMPLING_SCALE else 1
    matrix = np.column_stack([linear, translation]) * side * supersampling / TILE_SIZE
    tile = cv2.warpAffine(
        image, matrix, (side * supersampling,) * 2, borderValue=tuple(map(float, border))
    )
    tile = cv2.resize(tile, (side, side), interpolation=cv2.INTER_AREA)
    tile = _degrade_image(_jitter_colors(tile, rng), rng)

    centers = (boxes[:, :2] + boxes[:, 2:]) / 2 @ linear.T + translation
    half_extents = (boxes[:, 2:] - boxes[:, :2]) / 2 * scale * stretch
    return Tile(
        np.asarray(cv2.resize(tile, (TILE_SIZE, TILE_SIZE)), np.uint8),
        np.hstack([centers - half_extents, centers + half_extents]).astype(np.float32),
        compute_box_sizes(boxes) * np.float32(min(1, 1.6 * scale * resolution)),
    )


def sample_background_box(image: Image, rng: np.random.Generator) -> Floats:
    """Return a student-sized box at a random position, which may cross the image's edge."""
    center = rng.uniform(-0.05, 1.05, 2) * image.shape[1::-1]
    half_side = max(image.shape) * np.exp(rng.uniform(np.log(0.02), np.log(0.07)))
    return np.concatenate([center - half_side, center + half_side]).astype(np.float32)


def occlude_legs(
    image: Image, boxes: Floats, person_index: int, rng: np.random.Generator
) -> tuple[Image, Floats]:
    """Simulate a desk: cover a full-length person's legs with another part of `image`."""
    left, top, right, bottom = boxes[person_index]
    width, height = right - left, bottom - top
    if height < FULL_LENGTH_ASPECT * width:
        return image, boxes
    desk_top = int(top + rng.uniform(0.45, 0.62) * height)
    columns = slice(max(0, int(left - width)), int(right + width))
    occluded, boxes = image.copy(), boxes.copy()
    patch = occluded[desk_top : int(bottom + 0.1 * height), columns]
    start = rng.integers(0, image.shape[1] - patch.shape[1] + 1)
    patch[:] = image[len(image) - len(patch) :, start : start + patch.shape[1]]
    boxes[person_index, 3] = desk_top
    return occluded, boxes


def _jitter_colors(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Vary exposure, contrast, white balance and hue (uniforms would identify a room)."""
    is_shuffled = rng.random() < CHANNEL_SHUFFLE_PROBABILITY
    channels = np.eye(3)[rng.permutation(3)] if is_shuffled else np.eye(3)
    saturation = 0.0 if rng.random() < GRAYSCALE_PROBABILITY else rng.uniform(0.6, 1.4)
    image = cv2.transform(image, saturation * channels + (1 - saturation) / 3)
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.uniform(-0.5, 0.5))
    levels = levels * rng.uniform(0.65, 1.25) * rng.uniform(0.9, 1.1, 3) + rng.uniform(-0.06, 0.1)
    return cv2.LUT(image, (255 * levels.clip(0, 1)).astype(np.uint8)[None])


def _degrade_image(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if rng.random() < BLUR_PROBABILITY:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.2))
    if rng.random() < JPEG_PROBABILITY:
        encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 85))])
        image = np.asarray(cv2.imdecode(encoded[1], cv2.IMREAD_COLOR))
    return image
