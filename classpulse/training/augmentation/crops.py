"""Cuts training crops from stored patches, with a random box error, pose, light and resolution.

It runs on the training device. Coordinates span -1 to 1 over a patch.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from classpulse.models.card import CropArchitecture
from classpulse.models.crop_classifier import PATCH_SIZE, compute_body_squares

BOX_JITTER = 0.06
"""Standard deviation of each edge, in sides of the upper body."""
FLIP_PROBABILITY = 0.3
"""Below 0.5 because most people raise the right hand."""
HUE_SHIFT_PROBABILITY = 0.15
GRAYSCALE_PROBABILITY = 0.1
DOWNSCALE_FACTORS = (0.25, 0.35, 0.5, 0.7)
DOWNSCALE_PROBABILITY = 0.4


def augment_crops(
    patches: Tensor, boxes: Tensor, architecture: CropArchitecture
) -> tuple[Tensor, Tensor]:
    """Return the inputs of CropClassifier for `patches` (N, P, P, 3) uint8 and `boxes` (N, 4)."""
    boxes = boxes + torch.randn_like(boxes) * BOX_JITTER * compute_body_squares(boxes)[1][:, None]
    boxes[:, 2:] = torch.maximum(boxes[:, 2:], boxes[:, :2] + 0.1)
    shape = [len(boxes), 3, architecture.resolution, architecture.resolution]
    transforms = _sample_transforms(boxes, architecture.context)
    grid = functional.affine_grid(transforms, shape, align_corners=False)
    images = functional.grid_sample(
        patches.permute(0, 3, 1, 2) / 255, grid, padding_mode="border", align_corners=False
    )
    corners = boxes[:, None, None]
    is_inside = ((grid > corners[..., :2]) & (grid < corners[..., 2:])).all(3)
    coverage = functional.avg_pool2d(is_inside[:, None].float(), PATCH_SIZE).flatten(1)
    return 255 * _degrade_images(_shift_colors(images)), coverage


def _sample_uniform(batch: Tensor, low: float, high: float) -> Tensor:
    """Return one value per item of `batch`, shaped to broadcast against it."""
    return batch.new_empty(len(batch), *[1] * (batch.ndim - 1)).uniform_(low, high)


def _sample_transforms(boxes: Tensor, context: float) -> Tensor:
    """Return (N, 2, 3) from crop to patch coordinates, with zoom, stretch, rotation and flip."""
    centers, sides = compute_body_squares(boxes)
    radii = context * sides / 2 * _sample_uniform(sides, -0.12, 0.12).exp()
    stretch = _sample_uniform(sides, -0.15, 0.15).exp()
    flip = torch.where(_sample_uniform(sides, 0, 1) < FLIP_PROBABILITY, -1, 1)
    angles = 0.1 * torch.randn_like(sides)
    cos, sin, x_scale, y_scale = angles.cos(), angles.sin(), radii * stretch * flip, radii / stretch
    rows = (cos * x_scale, -sin * y_scale, centers[:, 0], sin * x_scale, cos * y_scale)
    return torch.stack([*rows, centers[:, 1]], 1).view(-1, 2, 3)


def _shift_colors(images: Tensor) -> Tensor:
    """Vary hue (uniforms identify rooms), saturation, gamma, gain and white balance."""
    gray = images.mean(1, keepdim=True)
    chroma = images - gray
    hue = _sample_uniform(images, -math.pi, math.pi)
    hue *= _sample_uniform(images, 0, 1) < HUE_SHIFT_PROBABILITY
    chroma = chroma * hue.cos() + (chroma.roll(1, 1) - chroma.roll(-1, 1)) * hue.sin() / 3**0.5
    chroma *= _sample_uniform(images, 0.5, 1.4)
    chroma *= _sample_uniform(images, 0, 1) > GRAYSCALE_PROBABILITY
    images = (gray + chroma).clamp(1e-3, 1) ** _sample_uniform(images, -0.6, 0.6).exp()
    white_balance = images.new_empty(len(images), 3, 1, 1).uniform_(0.9, 1.1)
    images = images * _sample_uniform(images, 0.65, 1.35) * white_balance
    return images + _sample_uniform(images, -0.08, 0.15)


def _degrade_images(images: Tensor) -> Tensor:
    """Lower the resolution of some images, as for a far student, and add sensor noise."""
    choices = (_sample_uniform(images, 0, len(DOWNSCALE_FACTORS)) / DOWNSCALE_PROBABILITY).floor()
    for index, factor in enumerate(DOWNSCALE_FACTORS):
        small = functional.interpolate(images, scale_factor=factor, mode="bilinear", antialias=True)
        restored = functional.interpolate(small, images.shape[2:], mode="bilinear")
        images = torch.where(choices == index, restored, images)
    return (images + torch.randn_like(images) * _sample_uniform(images, 0, 0.03)).clamp(0, 1)
