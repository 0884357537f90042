"""All the trained networks and their card, stored as one safetensors file."""

from pathlib import Path
from typing import Self

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from classpulse.models.appearance import AppearanceHead, PersonHead
from classpulse.models.boundaries import BoundaryNetwork
from classpulse.models.card import METADATA_KEY, Card, read_card
from classpulse.models.skeleton.four_stream import FourStreamNetwork
from classpulse.models.skeleton.segments import SegmentNetwork
from classpulse.models.skeleton.stagcn import STAGCN
from classpulse.schemas.atomic_files import replace_atomically
from classpulse.schemas.errors import ClasspulseError

MIN_LOG_PROBABILITY = -9.0
"""The lower bound of every network's scores, so that none can veto the others."""

_CROP_PREFIX = "crop_classifier."
# Attribute names in a state dict key, and their names in a model file's tensor key.
_FILE_NAMES = {"person_head": "finder", "appearance_head": "cue", "self_weight": "own"}
_ATTRIBUTE_NAMES = {stored: attribute for attribute, stored in _FILE_NAMES.items()} | {
    "stagcn": "network"  # written by 0.1.0
}


def select_device(requested: str) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if requested == "auto":
        return torch.device("cuda" if available["cuda"] else "cpu")
    if not available.get(requested, True):
        raise ClasspulseError(f"The device is set to {requested}, but PyTorch finds none here.")
    return torch.device(requested)


def compute_log_probabilities(logits: Tensor) -> Tensor:
    return logits.float().log_softmax(-1).clamp(min=MIN_LOG_PROBABILITY)


def compute_appearance_scores(logits: Tensor, class_count: int) -> Tensor:
    """Return log-probabilities (N, classes + activities), each group normalised separately."""
    groups = (logits[:, :class_count], logits[:, class_count:])
    return torch.cat([compute_log_probabilities(group) for group in groups], 1)


class Recognizer(nn.Module):
    """The networks that `card` describes."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        self.network = _build_skeleton_network(card)
        self.person_head = PersonHead() if card.detector else None
        attention = card.architecture.coordinate_attention
        self.appearance_head = (
            AppearanceHead(card.appearance_column_count, attention=attention)
            if card.with_appearance is not None
            else None
        )
        self.boundaries = BoundaryNetwork(len(card.labels)) if card.boundary_labels else None
        self.crop_weights: dict[str, Tensor] = {}
        """The crop classifier, compressed: only perception builds it."""

    @classmethod
    def load(cls, path: Path) -> Self:
        recognizer = cls(read_card(path))
        tensors = load_file(path)
        for key in [key for key in tensors if key.startswith(_CROP_PREFIX)]:
            recognizer.crop_weights[key.removeprefix(_CROP_PREFIX)] = tensors.pop(key)
        recognizer.load_state_dict(_rename_keys(tensors, _ATTRIBUTE_NAMES))
        return recognizer.eval().requires_grad_(False)

    def save(self, path: Path) -> None:
        tensors = {key: tensor.cpu().contiguous() for key, tensor in self.state_dict().items()}
        tensors |= {_CROP_PREFIX + key: tensor for key, tensor in self.crop_weights.items()}
        metadata = {METADATA_KEY: self.card.model_dump_json()}
        with replace_atomically(path) as temporary_path:
            temporary_path.write_bytes(save(_rename_keys(tensors, _FILE_NAMES), metadata))

    def forward(self, windows: Tensor) -> Tensor:
        """Return the skeleton network's log-probabilities (N, classes)."""
        return compute_log_probabilities(self.network(windows))


def _rename_keys(tensors: dict[str, Tensor], names: dict[str, str]) -> dict[str, Tensor]:
    """Replace each dot-separated component of the keys that is in `names`."""
    return {
        ".".join(names.get(component, component) for component in key.split(".")): tensor
        for key, tensor in tensors.items()
    }


def _build_skeleton_network(card: Card) -> nn.Module:
    if card.network == "stagcn":
        return STAGCN(len(card.labels), card.architecture)
    network_class = FourStreamNetwork if card.network == "four_streams" else SegmentNetwork
    return network_class(len(card.labels), card.layout)
