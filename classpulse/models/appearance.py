"""Two small heads on the detector's frozen feature maps.

The person head detects students that the detector misses: heads on desks, and crowded rows in which
only a head is visible. The appearance head classifies the upper body, for evidence that a skeleton
lacks, such as a phone.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

FEATURE_LAYERS = ((4, 16), (6, 13, 19), (22,))
"""The YOLO11 layers whose outputs the heads use, grouped by stride."""
STRIDES = (8, 16, 32)
CHANNELS = (192, 384, 256)
MAX_PERSON_PIXELS = 235
"""The longest box side, in detector input pixels, that the heads are trained on."""
APPEARANCE_LEVELS = 2
"""The appearance head uses this many feature levels, finest first."""
GRID_SIZE = 10
"""An upper body is sampled on a GRID_SIZE x GRID_SIZE grid."""

_MAX_LOG_DISTANCE = 5
_MAX_UPPER_BODY_ASPECT = 1.7  # height over width


def _build_conv_block(
    in_channels: int, out_channels: int, *, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, 3, stride, dilation, dilation, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


def _upsample_features(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class PersonHead(nn.Module):
    """Maps three feature levels to (B, 5, H / 8, W / 8).

    Per cell: the logit of a student's center, then the log distances to the box's four sides.
    """

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(
            nn.Conv2d(channels, out_channels, 1)
            for channels, out_channels in zip(CHANNELS, (width, 2 * width, 2 * width), strict=True)
        )
        self.coarse = nn.Sequential(
            nn.BatchNorm2d(2 * width),
            nn.ReLU(),
            _build_conv_block(2 * width, 2 * width),
            _build_conv_block(2 * width, width, dilation=2),
        )
        self.fine = nn.Sequential(
            nn.BatchNorm2d(width),
            nn.ReLU(),
            _build_conv_block(width, width),
            _build_conv_block(width, width),
        )
        self.out = nn.Conv2d(width, 5, 1)
        self.out.bias = nn.Parameter(torch.tensor([-4.0, 1.5, 1.5, 1.5, 1.5]))

    def forward(self, feature_maps: Sequence[Tensor]) -> Tensor:
        fine, middle, coarse = (
            conv(level) for conv, level in zip(self.lateral, feature_maps, strict=True)
        )
        return self.out(
            self.fine(fine + _upsample_features(self.coarse(middle + _upsample_features(coarse))))
        )


def decode_person_boxes(log_distances: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Return boxes (N, 4) as x1, y1, x2, y2 in detector input pixels.

    `log_distances` (N, 4) is the person head's output at the cells `rows`, `columns` (N,).
    """
    centers = torch.stack([columns, rows], 1) + 0.5
    distances = log_distances.clamp(max=_MAX_LOG_DISTANCE).exp()
    return STRIDES[0] * torch.cat([centers - distances[:, :2], centers + distances[:, 2:]], 1)


def sample_upper_bodies(features: Tensor, stride: int, boxes: Tensor) -> Tensor:
    """Return (B * N, C, GRID_SIZE, GRID_SIZE): `features` (B, C, H, W) sampled on each upper body.

    `boxes` is (B, N, 4) as x1, y1, x2, y2 in detector input pixels. The grid has a margin for arms
    that extend beyond the box.
    """
    left, top, right, bottom = boxes[..., None].unbind(2)
    width = right - left
    height = torch.minimum(bottom - top, _MAX_UPPER_BODY_ASPECT * width)
    offsets = (torch.arange(GRID_SIZE, device=boxes.device) + 0.5) / GRID_SIZE
    x = 2 * (left + width * (1.3 * offsets - 0.15)) / (stride * features.shape[3]) - 1
    y = 2 * (top + height * (1.25 * offsets - 0.15)) / (stride * features.shape[2]) - 1
    grid = torch.stack(torch.broadcast_tensors(x[..., None, :], y[..., None]), -1)
    sampled = functional.grid_sample(features, grid.flatten(1, 2), align_corners=False)
    return sampled.unflatten(2, (boxes.shape[1], GRID_SIZE)).transpose(1, 2).flatten(0, 1)


class CoordinateAttention(nn.Module):
    """Equations 3-8 of the student behaviour detector's paper."""

    def __init__(self, channels: int, reduced_channels: int = 16) -> None:
        super().__init__()
        self.shared = nn.Sequential(
            nn.Conv1d(channels, reduced_channels, 1), nn.BatchNorm1d(reduced_channels)
        )
        self.rows = nn.Conv1d(reduced_channels, channels, 1)
        self.columns = nn.Conv1d(reduced_channels, channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        height = features.shape[2]
        cells = features.permute(0, 2, 3, 1)  # matches the memory layout: several times faster
        pooled = torch.cat([cells.mean(2), cells.mean(1)], 1).mT  # 3, 4
        encoded = self.shared(pooled).sigmoid()  # 5
        by_row = self.rows(encoded[..., :height]).sigmoid()  # 6
        by_column = self.columns(encoded[..., height:]).sigmoid()  # 7
        gates = by_row.mT.contiguous().unsqueeze(2) * by_column.mT.contiguous().unsqueeze(1)
        return (cells * gates).permute(0, 3, 1, 2)  # 8


class AppearanceHead(nn.Module):
    """Maps sampled upper bodies to logits (N, class_count).

    `reduce_channels` and sampling are both linear, so it may run before the sampling (inference,
    inside the detector's graph) or after it (training, on stored samples).
    """

    def __init__(self, class_count: int, width: int = 48, *, attention: bool = True) -> None:
        super().__init__()
        self.reduce = nn.ModuleList(
            nn.Conv2d(channels, width, 1, bias=False) for channels in CHANNELS[:APPEARANCE_LEVELS]
        )
        self.body = nn.Sequential(
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.Dropout2d(0.25),
            _build_conv_block(width, width),
            _build_conv_block(width, width),
            CoordinateAttention(width) if attention else nn.Identity(),
            nn.MaxPool2d(GRID_SIZE // 2),
            nn.Flatten(),
            nn.Dropout(0.2),
            nn.Linear(4 * width, class_count),
        )

    def reduce_channels(self, levels: Sequence[Tensor]) -> list[Tensor]:
        return [conv(level) for conv, level in zip(self.reduce, levels, strict=False)]

    def forward(self, reduced_samples: Sequence[Tensor]) -> Tensor:
        return self.body(sum(reduced_samples[1:], reduced_samples[0]))
