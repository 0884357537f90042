"""Joint layouts, and the extraction of their joints from windows."""

from typing import NamedTuple

import torch
from torch import Tensor

from classpulse.models.card import LayoutName
from classpulse.schemas.pipeline.messages import BOX, FEATURES, KEYPOINTS, OBSERVED


class Layout(NamedTuple):
    parents: tuple[int, ...]
    """Each joint's parent: its neighbour towards the root. A root's parent is itself."""

    def build_parent_matrix(self) -> Tensor:
        """Return (joints, joints): 1 where the column is the row's parent."""
        return torch.eye(len(self.parents))[list(self.parents)].fill_diagonal_(0)


LAYOUTS: dict[LayoutName, Layout] = {
    "body": Layout((0, 0, 0, 1, 2, 0, 0, 5, 6, 7, 8, 5, 6, 11, 12, 13, 14)),
    "hand": Layout((0, *(joint - 1 if joint % 4 != 1 else 0 for joint in range(1, 21)))),
}


def extract_joints(windows: Tensor, layout: LayoutName) -> Tensor:
    """Return (N, T, joints, 3) as x, y and confidence; all 0 in unobserved frames.

    Body joints are relative to the neck's mean position, with one scale for the whole window, which
    preserves walking. For the hand layout, the hand with the higher total confidence is returned.
    """
    observed = windows[..., OBSERVED, None, None]
    if layout == "hand":
        hands = windows[..., FEATURES].unflatten(2, (2, -1, 3))
        hand_index = hands[..., 2].sum((1, 3)).argmax(1)
        return hands[torch.arange(len(hands)), :, hand_index] * observed
    joints = windows[..., KEYPOINTS].unflatten(2, (-1, 3))
    box = windows[..., None, BOX]
    positions = box[..., :2] + joints[..., :2] * (box[..., 2:] - box[..., :2])
    weights = observed / observed.sum(1, keepdim=True).clamp(min=1)
    neck = positions[:, :, 5:7].mean(2, keepdim=True)
    # The head-to-hip distance changes little when a person turns or is occluded by a desk.
    head_to_hip = (positions[:, :, 11:13, 1:].mean(2, keepdim=True) - box[..., 1:2]).abs()
    scale = (weights * head_to_hip).sum(1, keepdim=True).clamp(min=1e-3)
    normalised = 2 * (positions - (weights * neck).sum(1, keepdim=True)) / scale
    return torch.cat([normalised.clamp(-6, 6), joints[..., 2:]], 3) * observed


def compute_frame_deltas(values: Tensor, observed: Tensor) -> Tensor:
    """Return the differences of `values` (N, T, joints, C) between consecutive frames.

    A difference is 0 unless `observed` (N, T) is 1 for both of its frames.
    """
    pair_observed = (observed[:, 1:] * observed[:, :-1])[..., None, None]
    return torch.cat([torch.zeros_like(values[:, :1]), values.diff(dim=1) * pair_observed], 1)
