"""Gated, dilated temporal convolutions that detect the starts and ends of instances.

The temporal convolution paper's sections on its gate are lost. Here the gate is the sigmoid of a
second convolution of the same input, which weights each channel of each frame.
"""

import torch
from torch import Tensor, nn

from classpulse.models.skeleton.layouts import compute_frame_deltas, extract_joints
from classpulse.schemas.pipeline.messages import FEATURES, OBSERVED, RISE

WIDTH = 32
DILATIONS = (1, 2, 4)
"""The combined receptive field is seven frames to either side."""
_UPPER_BODY_JOINT_COUNT = 11


class GatedBlock(nn.Module):
    """Equation 12: a gated residual block on (N, width, T)."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(width, 2 * width, 3, padding=dilation, dilation=dilation)

    def forward(self, frames: Tensor) -> Tensor:
        residual, gate = self.convolution(frames).chunk(2, 1)
        return frames + gate.sigmoid() * residual.tanh()


class BoundaryNetwork(nn.Module):
    """Maps windows (N, T, columns) to (N, T, class_count + 2): class, start and end logits."""

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self._class_count = class_count
        self.scores = nn.Conv1d(class_count + 2, WIDTH, 1)
        self.skeleton = nn.Sequential(
            nn.Dropout(0.5), nn.Conv1d(2 * _UPPER_BODY_JOINT_COUNT, WIDTH, 1)
        )
        self.blocks = nn.Sequential(*(GatedBlock(WIDTH, dilation) for dilation in DILATIONS))
        self.out = nn.Conv1d(WIDTH, class_count + 2, 1)

    def forward(self, windows: Tensor) -> Tensor:
        observed, appearance_scores = (
            windows[..., OBSERVED],
            windows[..., FEATURES][..., : self._class_count],
        )
        joints = extract_joints(windows, "body")[:, :, :_UPPER_BODY_JOINT_COUNT]
        speeds = compute_frame_deltas(joints[..., :2], observed).norm(dim=3).clamp(max=1)
        scores = torch.cat(
            [appearance_scores / 3, observed[..., None], windows[..., RISE, None]], 2
        )
        frames = self.scores(scores.mT) + self.skeleton(torch.cat([speeds, joints[..., 2]], 2).mT)
        # The output is a residual, so a class with no continuous example keeps its scores.
        return self.out(self.blocks(frames)).mT + nn.functional.pad(appearance_scores, (0, 2))
