"""The spatiotemporal attention graph convolutional network. Equation numbers are its paper's."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from classpulse.models.card import Architecture
from classpulse.schemas.pipeline.messages import (
    BOX,
    KEYPOINTS,
    OBSERVED,
    RISE,
    WINDOW_FPS,
    WINDOW_FRAMES,
)
from classpulse.schemas.pipeline.skeleton import BONES, JOINTS

JOINT_COUNT = len(JOINTS)


class StagcnOutput(NamedTuple):
    logits: Tensor
    """(N, class_count)"""
    joint_importance: Tensor
    """(N, 17): the spatial attention that each joint receives. Rows sum to 1."""
    frame_importance: Tensor
    """(N, T): the temporal attention that each frame receives. Rows sum to 1."""


def compute_last_second_weights(observed: Tensor) -> Tensor:
    """Return (N, T) weights that average the last WINDOW_FPS frames where `observed` is 1."""
    recent = observed * (observed.flip(1).cumsum(1).flip(1) <= WINDOW_FPS)
    return recent / recent.sum(1, keepdim=True).clamp(min=1)


def build_node_features(windows: Tensor, architecture: Architecture) -> Tensor:
    """Return (N, T, 17, channels): equation 5, plus the features that `architecture` enables."""
    nodes = windows[..., KEYPOINTS].unflatten(-1, (JOINT_COUNT, 3))
    if not (architecture.joint_encoding or architecture.motion or architecture.shape):
        return nodes
    box_position, confidence = nodes[..., :2], nodes[..., 2:]
    box = windows[..., BOX]
    extent = (box[..., 2:] - box[..., :2]).clamp(min=1e-3).unsqueeze(2)
    width = extent[..., :1]
    features = [4 * box_position - 2, 2 * confidence - 1]
    if architecture.motion:
        position = box[..., None, :2] + box_position * extent
        observed = windows[..., OBSERVED, None, None]
        velocity = (
            (position.diff(dim=1) / width[:, 1:]).clamp(-1, 1) * observed[:, 1:] * observed[:, :-1]
        )
        features.append(
            4 * confidence * torch.cat([torch.zeros_like(velocity[:, :1]), velocity], 1)
        )
    if architecture.shape:
        neck = box_position[:, :, 5:7].mean(2, keepdim=True)
        features.append(3 * confidence * ((box_position - neck) * extent / width).clamp(-3, 3))
        box_features = torch.cat(
            [2 * (extent[..., 1:] / width).log(), windows[..., RISE, None, None]], -1
        )
        features.append(box_features.expand(-1, -1, JOINT_COUNT, -1))
    return torch.cat(features, -1)


class Attention(nn.Module):
    """Row-wise softmax of scaled query-key products: equations 11-12, 18-19 and 24-25."""

    def __init__(self, width: int, embedding: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, embedding, bias=False)
        self.key = nn.Linear(width, embedding, bias=False)

    def forward(self, rows: Tensor, observed: Tensor | None = None) -> Tensor:
        relevance = self.query(rows) @ self.key(rows).mT / math.sqrt(self.key.out_features)
        if observed is not None:
            relevance = relevance.masked_fill(observed.unsqueeze(1) == 0, -1e4)
        return relevance.softmax(-1)


class GraphConvolution(nn.Module):
    """Equations 9-16."""

    physical: Tensor

    def __init__(self, channels: int, architecture: Architecture, *, joint_encoding: bool) -> None:
        super().__init__()
        physical = torch.eye(JOINT_COUNT)
        for first, second in BONES:
            physical[first, second] = physical[second, first] = 1
        self.register_buffer("physical", physical, persistent=False)
        width = architecture.width
        self.weight = nn.Linear(channels, width, bias=False)
        nn.init.kaiming_normal_(self.weight.weight)
        self.adaptive = None
        if architecture.adaptive_graph:
            self.adaptive = Attention(channels, architecture.embedding)
            self.gamma = nn.Parameter(torch.tensor(0.5))
        # Equation 15 averages a joint with its neighbours, which loses the joint's identity. With
        # the joint encoding, each node also gets a self-connection and an embedding of its index.
        self.self_weight = nn.Linear(channels, width, bias=False) if joint_encoding else None
        self.joint = nn.Parameter(0.3 * torch.randn(JOINT_COUNT, width)) if joint_encoding else None

    def forward(self, nodes: Tensor, frame_weights: Tensor) -> Tensor:
        """`nodes` is (N, 17, T, channels), so that one product mixes the joints of all frames."""
        adjacency = self.physical
        if self.adaptive is not None:
            mean = (frame_weights[:, None, None] @ nodes).squeeze(2)  # 10
            adjacency = adjacency + self.gamma * self.adaptive(mean)  # 13
        scale = adjacency.sum(-1).clamp(min=1e-3).rsqrt()  # 14
        normalised = scale.unsqueeze(-1) * adjacency * scale.unsqueeze(-2)
        mixed = self.weight((normalised @ nodes.flatten(2)).view(nodes.shape))  # 15
        if self.self_weight is not None and self.joint is not None:
            mixed = mixed.add_(self.self_weight(nodes)).add_(
                self.joint.unsqueeze(1).to(mixed.dtype)
            )
        return mixed.relu_()


class STAGCN(nn.Module):
    """Maps windows (N, T, columns) to logits (N, class_count). Unobserved frames are masked.

    Equations 20, 26 and 28 are linear in the features and are only ever read through the averages
    of equations 22 and 29, so the averages are taken first and the full tensors never built.
    """

    def __init__(self, class_count: int, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        width, embedding = architecture.width, architecture.embedding
        channels = build_node_features(torch.ones(1, 2, RISE + 1), architecture).shape[-1]
        self.graph = nn.ModuleList(
            GraphConvolution(
                width if layer else channels,
                architecture,
                joint_encoding=architecture.joint_encoding,
            )
            for layer in range(architecture.layers)
        )
        self.spatial = self.temporal = self.time = None
        if architecture.spatial_attention:
            self.spatial = Attention(width, embedding)
            self.value = nn.Linear(width, width, bias=False)
        if architecture.temporal_attention:
            self.temporal = Attention(width, embedding)
        if architecture.motion:
            self.time = nn.Parameter(0.1 * torch.randn(WINDOW_FRAMES, width))
        self.fusion = nn.Parameter(torch.tensor(0.5))  # lambda
        self.head = nn.Linear(width, class_count)

    def forward(self, windows: Tensor) -> Tensor:
        return self.compute_output(windows).logits

    def compute_output(self, windows: Tensor) -> StagcnOutput:
        observed = windows[..., OBSERVED]
        uniform_weights = observed / observed.sum(1, keepdim=True).clamp(min=1)
        nodes = build_node_features(windows, self.architecture).transpose(1, 2).contiguous()
        for layer in self.graph:
            nodes = layer(nodes, uniform_weights)
        nodes = nodes.transpose(1, 2).contiguous()  # F_G, (N, T, 17, width)

        frames = graph_mean = nodes.mean(2)
        joint_weights = torch.full_like(nodes[..., 0], 1 / JOINT_COUNT)
        if self.spatial is not None:
            joint_weights = self.spatial(nodes).mean(2)  # 19
            attended = (joint_weights.unsqueeze(2) @ nodes).squeeze(2)
            frames = frames + self.value(attended)  # 20, 22
        if self.time is not None:
            frames = frames + self.time

        pooling = (
            compute_last_second_weights(observed) if self.architecture.motion else uniform_weights
        )
        pooled = _average_frames(frames + self.fusion * graph_mean, pooling)  # 28, 29
        frame_importance = pooling
        if self.temporal is not None:
            frame_importance = _average_frames(self.temporal(frames, observed), pooling)  # 25
            pooled = pooled + _average_frames(frames, frame_importance)  # 26
        joint_importance = _average_frames(joint_weights, uniform_weights)
        return StagcnOutput(self.head(pooled), joint_importance, frame_importance)  # 30


def _average_frames(frames: Tensor, weights: Tensor) -> Tensor:
    return (weights.unsqueeze(1) @ frames).squeeze(1)
