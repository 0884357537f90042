"""The teacher paper's multi-stream adaptive graph network. Equation numbers are that paper's.

Features are (N, channels, T, joints).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from classpulse.models.card import LayoutName
from classpulse.models.skeleton.layouts import LAYOUTS, compute_frame_deltas, extract_joints
from classpulse.models.skeleton.stagcn import compute_last_second_weights
from classpulse.schemas.pipeline.messages import OBSERVED

WIDTHS = (16, 24, 32)
"""The paper has nine blocks, up to 256 wide, for a thousand hours of video."""


class AdaptiveGraphConvolution(nn.Module):
    """Equation 20 over three subsets: the joint, its parent, its children.

    Each graph is the physical graph, plus a learnt offset, plus a term that depends on the sample.
    """

    subsets: Tensor

    def __init__(self, in_channels: int, out_channels: int, parent_matrix: Tensor) -> None:
        super().__init__()
        subsets = torch.stack([torch.eye(len(parent_matrix)), parent_matrix, parent_matrix.T])
        self.register_buffer("subsets", subsets / subsets.sum(2, keepdim=True).clamp(min=1), False)
        self.learnt = nn.Parameter(torch.zeros_like(subsets))
        self.embed = nn.Conv1d(in_channels, 16, 1)
        self.gate = nn.Parameter(torch.zeros(()))
        self.weight = nn.Conv2d(3 * in_channels, out_channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        query, key = self.embed(features.mean(2)).chunk(2, 1)
        graphs = self.subsets + self.learnt + self.gate * (query.mT @ key).tanh().unsqueeze(1)
        return self.weight(torch.einsum("nkij,nctj->nkcti", graphs, features).flatten(1, 2))


class GraphAttention(nn.Module):
    """Equations 21-24, on each joint's mean over time."""

    neighbours: Tensor

    def __init__(self, channels: int, parent_matrix: Tensor) -> None:
        super().__init__()
        adjacency = torch.eye(len(parent_matrix)) + parent_matrix + parent_matrix.T
        self.register_buffer("neighbours", adjacency > 0, persistent=False)
        self.transform = nn.Linear(channels, channels, bias=False)
        self.relevance = nn.Linear(channels, 2, bias=False)  # the two halves of w

    def forward(self, features: Tensor) -> Tensor:
        nodes = self.transform(features.mean(2).mT)
        source, target = self.relevance(nodes).unbind(2)
        scores = functional.leaky_relu(source.unsqueeze(2) + target.unsqueeze(1), 0.2)  # 22
        attention = scores.masked_fill(~self.neighbours, -torch.inf).softmax(2)  # 23
        return (attention @ nodes).sigmoid().mT.unsqueeze(2)  # 24


class TemporalAttention(nn.Module):
    """Equation 25."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(channels, 1, 5, padding=2)

    def forward(self, features: Tensor) -> Tensor:
        return self.convolution(features.mean(3)).sigmoid().unsqueeze(3)


class ChannelAttention(nn.Module):
    """Equation 26."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = (
            nn.Linear(channels, channels // 2),
            nn.Linear(channels // 2, channels),
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features.mean((2, 3))).relu()).sigmoid()[..., None, None]


class _Block(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, parent_matrix: Tensor) -> None:
        super().__init__()
        self.graph = nn.Sequential(
            AdaptiveGraphConvolution(in_channels, out_channels, parent_matrix),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(),
        )
        self.attentions = nn.ModuleList(
            [
                GraphAttention(out_channels, parent_matrix),
                TemporalAttention(out_channels),
                ChannelAttention(out_channels),
            ]
        )
        self.time = nn.Sequential(
            nn.Conv2d(out_channels, out_channels, (3, 1), padding=(1, 0)),
            nn.BatchNorm2d(out_channels),
        )
        self.skip = nn.Conv2d(in_channels, out_channels, 1)

    def forward(self, features: Tensor) -> Tensor:
        mixed = self.graph(features)
        for attention in self.attentions:
            mixed = mixed * (1 + attention(mixed))
        return (self.time(mixed) + self.skip(features)).relu()


class _Stream(nn.Module):
    def __init__(self, class_count: int, parent_matrix: Tensor) -> None:
        super().__init__()
        self.joint = nn.Parameter(0.3 * torch.randn(5, 1, len(parent_matrix)))  # joint embedding
        sizes = zip((8, *WIDTHS), WIDTHS, strict=False)
        self.blocks = nn.Sequential(
            *(
                _Block(in_channels, out_channels, parent_matrix)
                for in_channels, out_channels in sizes
            )
        )
        self.head = nn.Linear(WIDTHS[-1], class_count)

    def forward(self, features: Tensor, pooling: Tensor) -> Tensor:
        embedding = self.joint.expand(len(features), -1, features.shape[2], -1)
        frames = self.blocks(torch.cat([features, embedding], 1)).mean(3)
        return self.head((frames * pooling.unsqueeze(1)).sum(2)).float().softmax(1)  # 29


class FourStreamNetwork(nn.Module):
    """Maps windows (N, T, columns) to log-probabilities (N, class_count)."""

    def __init__(self, class_count: int, layout: LayoutName) -> None:
        super().__init__()
        self._layout = layout
        self.streams = nn.ModuleList(
            _Stream(class_count, LAYOUTS[layout].build_parent_matrix()) for _ in range(4)
        )
        self.fusion = nn.Parameter(torch.zeros(4))  # the paper gives no weights, so they are learnt

    def build_stream_inputs(self, windows: Tensor) -> list[Tensor]:
        """Return joints, bones (27), and the motion of each (28), all (N, T, joints, 3)."""
        joints, observed = extract_joints(windows, self._layout), windows[..., OBSERVED]
        positions, confidence = joints.split([2, 1], 3)
        bones = positions - positions[:, :, list(LAYOUTS[self._layout].parents)]
        parts = (
            positions,
            bones,
            4 * compute_frame_deltas(positions, observed),
            4 * compute_frame_deltas(bones, observed),
        )
        return [torch.cat([part * confidence, confidence], 3) for part in parts]

    def forward(self, windows: Tensor) -> Tensor:
        pooling = compute_last_second_weights(windows[..., OBSERVED])
        pairs = zip(self.streams, self.build_stream_inputs(windows), strict=True)
        scores = torch.stack(
            [stream(features.permute(0, 3, 1, 2), pooling) for stream, features in pairs], 2
        )
        return (scores * self.fusion.softmax(0)).sum(2).clamp(min=1e-6).log()
