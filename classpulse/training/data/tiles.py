"""Storage of augmented tiles as detector feature maps, for the person and appearance heads.

The detector is frozen, so the maps are computed once and shared by every fold.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from classpulse.models.appearance import CHANNELS, STRIDES
from classpulse.perception.detection.detections import Detections
from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.training.augmentation.tile_transforms import TILE_SIZE

# One byte per value. The maps are SiLU outputs, so none is below -0.28, and few are above 5.
_ZERO_POINT, _STEPS_PER_UNIT = 14, 48
_PEOPLE_FILE, _MAPS_FILE = "tiles.npz", "maps-{stride}.npy"
_PROPOSAL_FIELDS = ("boxes", "scores", "keypoints")


def quantize_features(features: Tensor) -> Tensor:
    return (features * _STEPS_PER_UNIT).add_(_ZERO_POINT + 0.5).clamp_(0, 255).to(torch.uint8)


def dequantize_features(quantized: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Convert uint8 maps (B, H, W, C) to `dtype` maps (B, C, H, W)."""
    return quantized.to(dtype).sub_(_ZERO_POINT).mul_(1 / _STEPS_PER_UNIT).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class TilePeople:
    """The labelled people visible in one tile."""

    group: str
    boxes: Floats
    """(N, 4), x1 y1 x2 y2, in tile pixels."""
    allowed: np.ndarray
    """(N, classes) bool: the correct classes; none for a person truncated by the tile's edge."""
    person_sizes: Floats
    """(N,): see `Tile.person_sizes`."""
    instances: np.ndarray
    activities: np.ndarray
    """(N,): an index into `Dataset.activities`; -1 if unknown."""
    proposals: Detections
    """The base detector's output on the tile."""


def create_map_files(directory: Path, tile_count: int) -> list[np.memmap]:
    """Return one writable array (tile_count, H, W, C) per feature level."""
    return [
        np.lib.format.open_memmap(
            directory / _MAPS_FILE.format(stride=stride),
            "w+",
            np.uint8,
            (tile_count, TILE_SIZE // stride, TILE_SIZE // stride, channel_count),
        )
        for stride, channel_count in zip(STRIDES, CHANNELS, strict=True)
    ]


def save_people(directory: Path, tiles: list[TilePeople]) -> None:
    proposals = {
        f"proposal_{name}": np.concatenate([getattr(tile.proposals, name) for tile in tiles])
        for name in _PROPOSAL_FIELDS
    }
    np.savez(
        directory / _PEOPLE_FILE,
        allow_pickle=False,
        groups=[tile.group for tile in tiles],
        ends=np.cumsum([(len(tile.boxes), len(tile.proposals)) for tile in tiles], axis=0),
        boxes=np.concatenate([tile.boxes for tile in tiles]),
        allowed=np.concatenate([tile.allowed for tile in tiles]),
        pixels=np.concatenate([tile.person_sizes for tile in tiles]),
        instances=np.concatenate([tile.instances for tile in tiles]),
        activities=np.concatenate([tile.activities for tile in tiles]),
        **proposals,
    )


class Tiles:
    """The stored tiles of a data set. The feature maps are memory-mapped."""

    def __init__(self, directory: Path) -> None:
        self._maps = [
            np.load(directory / _MAPS_FILE.format(stride=stride), mmap_mode="r")
            for stride in STRIDES
        ]
        with np.load(directory / _PEOPLE_FILE) as stored:
            person_ends, proposal_ends = stored["ends"][:-1].T
            person_fields = [
                np.split(stored[name], person_ends)
                for name in ("boxes", "allowed", "pixels", "instances")
            ]
            no_activities = np.full(stored["ends"][-1, 0], -1)  # absent in older data sets
            person_fields.append(np.split(stored.get("activities", no_activities), person_ends))
            proposal_fields = [
                np.split(stored[f"proposal_{name}"], proposal_ends) for name in _PROPOSAL_FIELDS
            ]
            groups = stored["groups"].tolist()
        proposals = map(Detections, *proposal_fields, strict=True)
        self.people = list(map(TilePeople, groups, *person_fields, proposals, strict=True))

    def load_maps(self, indices: np.ndarray, dtype: torch.dtype = torch.float32) -> list[Tensor]:
        """Return, per feature level, the maps (len(indices), C, H, W)."""
        return [
            dequantize_features(torch.from_numpy(level[indices]), dtype) for level in self._maps
        ]
