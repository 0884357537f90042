"""The gesture paper's network of segment attention. Equation numbers are that paper's.

Features are (N, T, joints, channels), so that a 1 x 1 convolution is a linear layer.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from classpulse.models.card import LayoutName
from classpulse.models.skeleton.layouts import LAYOUTS, compute_frame_deltas, extract_joints
from classpulse.models.skeleton.stagcn import compute_last_second_weights
from classpulse.schemas.pipeline.messages import OBSERVED

WIDTH, HEAD_COUNT, BLOCK_COUNT = 48, 2, 2
SEGMENT_LENGTHS = (1, 2, 4)
"""Frames per segment in the short, medium and long branch. Each divides a window."""
DILATIONS = (1, 2, 3, 4)


def build_position_encoding(frame_count: int, joint_count: int, width: int) -> Tensor:
    """Equations 2-3, indexing the joints of all frames consecutively."""
    wavelengths = 10000 ** (torch.arange(0, width, 2) / width)
    angles = torch.arange(frame_count * joint_count)[:, None] / wavelengths
    return torch.stack([angles.sin(), angles.cos()], 2).view(frame_count, joint_count, width)


class SegmentAttention(nn.Module):
    """Equations 5-10: attention among all the joints of each segment of frames."""

    def __init__(
        self, in_channels: int, out_channels: int, joint_count: int, segment_length: int
    ) -> None:
        super().__init__()
        self._segment_length = segment_length
        self.project = nn.Linear(in_channels, 3 * in_channels, bias=False)
        node_count = joint_count * segment_length
        self.topology = nn.Parameter(torch.eye(node_count).repeat(HEAD_COUNT, 1, 1))  # O
        self.beta = nn.Parameter(torch.tensor(1 / node_count))
        self.out = nn.Linear(in_channels, out_channels)

    def forward(self, features: Tensor) -> Tensor:
        batch_size, frame_count, joint_count, _ = features.shape
        segment_count = batch_size * frame_count // self._segment_length
        segments = features.reshape(segment_count, self._segment_length * joint_count, -1)  # 5
        query, key, value = (
            self.project(segments).unflatten(2, (3, HEAD_COUNT, -1)).permute(2, 0, 3, 1, 4)
        )
        similarity = (query @ key.mT / math.sqrt(key.shape[3])).tanh()  # 7
        heads = (self.beta * similarity + self.topology) @ value  # 8
        return self.out(heads.transpose(1, 2).reshape(features.shape))  # 9, 10


class AdaptiveSegments(nn.Module):
    """Equations 11-16. Each branch projects its channel group to full width, for the sum."""

    def __init__(self, width: int, joint_count: int) -> None:
        super().__init__()
        group_width = width // len(SEGMENT_LENGTHS)
        self.branches = nn.ModuleList(
            SegmentAttention(group_width, width, joint_count, length) for length in SEGMENT_LENGTHS
        )
        self.weigh = nn.Sequential(
            nn.Linear(width, group_width),
            nn.ReLU(),
            nn.Linear(group_width, len(SEGMENT_LENGTHS) * width),
        )

    def forward(self, features: Tensor) -> Tensor:
        groups = zip(self.branches, features.chunk(len(SEGMENT_LENGTHS), 3), strict=True)  # 11
        branch_outputs = torch.stack([branch(group) for branch, group in groups], 3)  # 12
        pooled = branch_outputs.sum(3).mean((1, 2))  # 13
        weights = self.weigh(pooled).unflatten(1, (len(SEGMENT_LENGTHS), -1))  # 14
        return (weights.softmax(1)[:, None, None] * branch_outputs).sum(3) + features  # 15, 16


class MultiScaleConvolution(nn.Module):
    """Equations 17-19."""

    def __init__(self, width: int, joint_count: int) -> None:
        super().__init__()
        group_width = width // (2 + len(DILATIONS))
        self.reduce = nn.Linear(width, width)  # the 1 x 1 convolutions of all six branches
        self.dilated = nn.ModuleList(
            nn.Conv2d(
                group_width, group_width, (3, 1), padding=(dilation, 0), dilation=(dilation, 1)
            )
            for dilation in DILATIONS
        )
        self.join = nn.Linear(width, width)
        self.whole_weight = nn.Parameter(torch.zeros(joint_count, 1))  # Q_k

    def apply_branches(self, features: Tensor) -> Tensor:
        identity, pooled, *rest = self.reduce(features).relu().permute(0, 3, 1, 2).chunk(6, 1)
        branches = [identity, functional.max_pool2d(pooled, (3, 1), 1, (1, 0))]
        branches += [layer(part) for layer, part in zip(self.dilated, rest, strict=True)]
        return self.join(torch.cat(branches, 1).permute(0, 2, 3, 1))  # 18

    def forward(self, features: Tensor) -> Tensor:
        global_node = features.mean(2, keepdim=True)  # 17
        convolved = self.apply_branches(torch.cat([features, global_node], 2))
        return convolved[:, :, :-1] + convolved[:, :, -1:] * self.whole_weight  # 19


class SegmentNetwork(nn.Module):
    """Maps windows (N, T, columns) to logits (N, class_count), for any joint layout."""

    def __init__(self, class_count: int, layout: LayoutName) -> None:
        super().__init__()
        self._layout, joint_count = layout, len(LAYOUTS[layout].parents)
        self.embed = nn.Linear(5, WIDTH)
        # With the default scale, the position encoding would dominate the coordinates.
        nn.init.normal_(self.embed.weight, std=0.7)
        self.attentions = nn.ModuleList(
            AdaptiveSegments(WIDTH, joint_count) for _ in range(BLOCK_COUNT)
        )
        self.convolutions = nn.ModuleList(
            MultiScaleConvolution(WIDTH, joint_count) for _ in range(BLOCK_COUNT)
        )
        self.norm = nn.LayerNorm(WIDTH, elementwise_affine=False)
        self.head = nn.Linear(joint_count * WIDTH, class_count)

    def forward(self, windows: Tensor) -> Tensor:
        joints, observed = extract_joints(windows, self._layout), windows[..., OBSERVED]
        velocities = compute_frame_deltas(joints[..., :2], observed)
        features = self.embed(torch.cat([joints, 3 * velocities], 3))  # 1
        features = features + build_position_encoding(*features.shape[1:]).to(features)  # 4
        for attention, convolution in zip(self.attentions, self.convolutions, strict=True):
            features = self.norm(attention(features * observed[..., None, None]))
            features = self.norm(features + convolution(features * observed[..., None, None]))
        pooling = compute_last_second_weights(observed)[..., None, None]
        return self.head((features.relu() * pooling).sum(1).flatten(1))
