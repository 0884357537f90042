"""The YOLO11 pose network, with the person head and the appearance head attached."""

import os
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from classpulse.models.appearance import FEATURE_LAYERS, STRIDES
from classpulse.models.recognizer import Recognizer

_CELLS_PER_CANDIDATE = (80, 36, 18)
"""Per stride. The most crowded rooms have about two thirds as many score peaks as this allows."""
_RECEPTIVE_RADIUS = 2
"""Radius, in cells, of the receptive field of a branch's two 3 x 3 convolutions."""


def load_yolo(weights: Path) -> Any:
    """Load an ultralytics model, and restore the thread counts that importing it changes."""
    omp_thread_count, torch_thread_count = os.getenv("OMP_NUM_THREADS"), torch.get_num_threads()
    from ultralytics import YOLO

    if omp_thread_count is None:
        os.environ.pop("OMP_NUM_THREADS", None)
    torch.set_num_threads(torch_thread_count)
    return YOLO(weights)


class TappedDetector(nn.Module):
    """The detector, with its intermediate feature maps exposed.

    The input is (B, H, W, 3) uint8 BGR. The outputs are, in order:

    - cells (B, K, 3): column, row and stride of each of K candidates;
    - candidates (B, K, 116): the score logit, then the undecoded box and keypoints;
    - with a `recognizer`, the person head's map and the appearance head's reduced maps; without
      one (to train the heads), the maps of FEATURE_LAYERS. Each map is (B, C, h, w).
    """

    def __init__(self, weights: Path, recognizer: Recognizer | None) -> None:
        super().__init__()
        self.layers = load_yolo(weights).model.float().fuse(verbose=False).model
        # Fold the conversion from BGR in 0-255 to RGB in 0-1 into the first convolution.
        first_kernel = self.layers[0].conv.weight
        first_kernel.data = first_kernel.data.flip(1) / 255
        self.person_head = recognizer and recognizer.person_head
        self.appearance_head = recognizer and recognizer.appearance_head
        self.eval().requires_grad_(False)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        *body, pose_head = self.layers
        features = images.to(body[0].conv.weight.dtype).permute(0, 3, 1, 2)
        layer_outputs: list[Tensor] = []
        for layer in body:
            # `f` holds the indices of a layer's inputs; -1 is the previous layer.
            inputs = None if layer.f == -1 else [layer_outputs[index] for index in layer.f]
            features = layer(inputs or features)
            layer_outputs.append(features)
        levels = [
            _compute_candidates(pose_head, level, layer_outputs[index])
            for level, index in enumerate(pose_head.f)
        ]
        maps = [torch.cat([layer_outputs[index] for index in group], 1) for group in FEATURE_LAYERS]
        if self.person_head is not None:
            maps = [
                self.person_head(maps),
                *(self.appearance_head.reduce_channels(maps) if self.appearance_head else []),
            ]
        return (*(torch.cat(outputs, 1) for outputs in zip(*levels, strict=True)), *maps)


def _compute_candidates(pose_head: Any, level: int, features: Tensor) -> tuple[Tensor, Tensor]:
    """Return the cells (B, K, 3) and candidates (B, K, 116) of one pyramid level.

    The box and pose branches are a fifth of the network's cost, so they run only at score peaks.
    """
    logits = pose_head.cv3[level](features)
    image_count, channel_count, height, width = features.shape
    below_peak = functional.max_pool2d(logits, 3, 1, 1) - logits
    candidate_count = height * width // _CELLS_PER_CANDIDATE[level]
    scores, cells = (logits - 100 * below_peak.sign()).flatten(1).topk(candidate_count + 4)

    # Gather each candidate's 5 x 5 neighbourhood from a table of cells whose row 0 is padding.
    offsets = torch.arange(-_RECEPTIVE_RADIUS, _RECEPTIVE_RADIUS + 1, device=cells.device)
    rows = (cells // width)[..., None, None] + offsets[:, None]
    columns = (cells % width)[..., None, None] + offsets
    in_bounds = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    image_indices = torch.arange(image_count, device=cells.device).view(-1, 1, 1, 1)
    table_indices = (1 + (image_indices * height + rows) * width + columns) * in_bounds
    table = features.permute(0, 2, 3, 1).reshape(-1, channel_count)
    patches = torch.cat([0 * table[:1], table])[table_indices.flatten(0, 1)].permute(0, 3, 1, 2)
    hidden_mask = in_bounds.flatten(0, 1)[:, None, 1:-1, 1:-1].to(features.dtype)

    outputs = []
    for first, second, last in (pose_head.cv2[level], pose_head.cv4[level]):
        hidden = functional.silu(functional.conv2d(patches, first.conv.weight, first.conv.bias))
        hidden = hidden * hidden_mask  # reproduces the zero padding of the second convolution
        hidden = functional.silu(functional.conv2d(hidden, second.conv.weight, second.conv.bias))
        outputs.append(last(hidden).reshape(image_count, -1, last.out_channels))
    coordinates = [cells % width, cells // width, torch.full_like(cells, STRIDES[level])]
    return torch.stack(coordinates, 2), torch.cat([scores[..., None], *outputs], 2)
