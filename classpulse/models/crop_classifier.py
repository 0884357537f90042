"""The second stage of recognition: a fine-tuned vision transformer on a crop of one person."""

from contextlib import nullcontext
from typing import Any, Self

import torch
from torch import Tensor, nn

from classpulse.models.card import Card, CropArchitecture

PATCH_SIZE = 14
MAX_BODY_ASPECT = 1.7
"""A crop covers at most this many box widths below the top of the box, which omits the legs."""
_BODY_CENTER = 0.47  # below 0.5, to leave room above the head for a raised arm
_SCALE_SUFFIX = ".scale"


def compute_body_squares(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Return centres (N, 2) and sides (N,) of the squares that contain the upper bodies.

    `boxes` is (N, 4) as x1, y1, x2, y2, in any unit.
    """
    left, top, right, bottom = boxes.unbind(1)
    width = right - left
    height = torch.minimum(bottom - top, MAX_BODY_ASPECT * width)
    centers = torch.stack([(left + right) / 2, top + _BODY_CENTER * height], 1)
    return centers, torch.maximum(width, height)


class CropClassifier(nn.Module):
    """Scores the person whose box is marked in each crop, whoever else the crop shows."""

    def __init__(self, architecture: CropArchitecture, score_count: int) -> None:
        import timm  # takes seconds to import, and the OpenVINO runtime does not need it

        super().__init__()
        self._frozen_depth = architecture.frozen_depth
        backbone: Any = timm.create_model(
            architecture.backbone,
            img_size=architecture.resolution,
            num_classes=0,
            weight_init="skip",
        )
        self.backbone: Any = backbone
        width = backbone.embed_dim
        self.box_embedding = nn.Parameter(torch.zeros(width))
        self.head = nn.Linear(2 * width, score_count + 1)
        nn.init.zeros_(self.head.weight)
        self.mean: Tensor
        self.std: Tensor
        for name in ("mean", "std"):
            values = 255 * torch.tensor(backbone.pretrained_cfg[name])
            self.register_buffer(name, values.view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor, coverage: Tensor, kept: Tensor | None = None) -> Tensor:
        """Return logits (N, classes + activities + 1). The last says that the box is a person.

        `images` is (N, 3, S, S), BGR in 0-255. `coverage` is (N, patches): the fraction of each
        patch that lies inside the person's box. In training, `kept` (N, K) selects patches.
        """
        backbone, coverage = self.backbone, coverage.unsqueeze(2)
        with torch.no_grad() if self.training else nullcontext():
            normalized = (images.flip(1) - self.mean) / self.std
            tokens = backbone._pos_embed(backbone.patch_embed(normalized))
            if kept is not None:
                coverage = coverage.take_along_dim(kept[..., None], 1)
                patches = tokens[:, 1:].take_along_dim(kept[..., None], 1)
                tokens = torch.cat([tokens[:, :1], patches], 1)
            tokens = backbone.blocks[: self._frozen_depth](tokens)
        tokens = tokens + nn.functional.pad(coverage, (0, 0, 1, 0)) * self.box_embedding
        tokens = backbone.norm(backbone.blocks[self._frozen_depth :](tokens))
        person = (tokens[:, 1:] * coverage).sum(1) / (coverage.sum(1) + 1e-3)
        return self.head(torch.cat([tokens[:, 0], person], 1))

    def compress_weights(self) -> dict[str, Tensor]:
        """Return the state dict with each matrix as int8 and a scale per row."""
        tensors = {}
        for key, tensor in self.state_dict().items():
            tensor = tensor.detach().cpu()
            if tensor.ndim == 2 and key.startswith("backbone"):
                scale = tensor.abs().amax(1, keepdim=True).clamp(min=1e-12) / 127
                tensors[key + _SCALE_SUFFIX] = scale
                tensor = (tensor / scale).round().to(torch.int8)
            tensors[key] = tensor.half() if tensor.ndim == 4 else tensor
        return tensors

    @classmethod
    def from_compressed(cls, card: Card, tensors: dict[str, Tensor]) -> Self:
        """Build the frozen classifier from the output of `compress_weights`."""
        assert card.crop_classifier is not None
        classifier = cls(card.crop_classifier, card.appearance_column_count)
        classifier.load_state_dict(
            {
                key: tensor.float() * tensors.get(key + _SCALE_SUFFIX, 1)
                for key, tensor in tensors.items()
                if not key.endswith(_SCALE_SUFFIX)
            }
        )
        return classifier.eval().requires_grad_(False)
