"""The model card: the metadata of a model file. Reading it does not import PyTorch."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from safetensors import SafetensorError, safe_open

from classpulse.models.blend import Decision
from classpulse.models.card_migration import migrate_card
from classpulse.schemas.companions import ACTIVITIES, BOUNDARIES, GESTURES, TEACHER
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.messages import (
    HAND_JOINT_COLUMNS,
    WINDOW_FPS,
    WINDOW_FRAMES,
    FeatureFormat,
)
from classpulse.schemas.settings import Settings

DEFAULT_MODEL_PATH = Path(__file__).parent / "weights" / "classroom.safetensors"
METADATA_KEY = "classpulse"

Task = Literal["behavior", "teacher", "gestures"]
NetworkName = Literal["stagcn", "four_streams", "segments"]
LayoutName = Literal["body", "hand"]
MIN_DEFAULT_F1 = 0.7
"""A companion's class is enabled by default if its held-out F1 is at least this."""


class Architecture(BaseModel):
    """Which parts of the STAGCN are built. The defaults describe the default model."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    layers: int = 3
    width: int = 64
    embedding: int = 16
    """Width of every query and key."""
    adaptive_graph: bool = True
    spatial_attention: bool = True
    temporal_attention: bool = True
    joint_encoding: bool = True
    """Add a learnt embedding of each node's joint index."""
    motion: bool = True
    """Add velocities and a time encoding, and pool over the last second only."""
    shape: bool = True
    """Add the box's aspect ratio and the height above the seated level."""
    coordinate_attention: bool = True
    """In the appearance head."""
    plain_postures: bool = True
    """Add `skeleton.posture_rules` to the inputs of the decision."""


PAPER = Architecture(joint_encoding=False, motion=False, shape=False, plain_postures=False)


class CropArchitecture(BaseModel, frozen=True, extra="forbid"):
    """The crop classifier, and the crops that it takes."""

    backbone: Literal["vit_small_patch14_dinov2.lvd142m"] = "vit_small_patch14_dinov2.lvd142m"
    """A timm model name."""
    resolution: int = 112
    """The side of a crop in pixels: a multiple of the patch size."""
    frozen_depth: int = 6
    """The blocks that keep their pretrained weights. The person's box is marked after them."""
    context: float = 1.3
    """The side of a crop, in sides of the square around the upper body."""


class Card(BaseModel):
    version: Literal[2] = 2
    task: Task = "behavior"
    network: NetworkName = "stagcn"
    layout: LayoutName = "body"
    labels: list[str]
    activities: list[str] = []
    """The kinds of `other` that the appearance head distinguishes."""
    window_frames: int = WINDOW_FRAMES
    window_fps: int = WINDOW_FPS
    joints: Literal["coco17, normalised by the box"] = "coco17, normalised by the box"
    architecture: Architecture = Architecture()
    detector: str | None = None
    """SHA-256 of the detector whose feature maps the person and appearance heads use."""
    crop_classifier: CropArchitecture | None = None
    with_appearance: Decision | None = None
    """None if the model has no appearance head."""
    without_appearance: Decision = {}
    """For windows that have skeletons only."""
    min_person_pixels: dict[str, float] = {}
    """Per behaviour, the person size below which it is unreadable."""
    boundary_labels: list[str] = []
    """The classes that the boundary network was trained on, and therefore scores."""
    held_out_f1: dict[str, float] = {}
    """Of a companion's classes, or of the activities, on real data from held-out rooms."""
    held_out_recall: dict[str, float] = {}
    """Of the main model's behaviours, on real data from held-out rooms."""
    trained_on: list[str] = []
    """The rooms and groups of people in the training data."""

    @model_validator(mode="before")
    @classmethod
    def _migrate_fields(cls, fields: Any) -> Any:
        is_version_1 = isinstance(fields, dict) and fields.get("version") == 1
        return migrate_card(fields) if is_version_1 else fields

    @property
    def appearance_column_count(self) -> int:
        """The number of scores from the appearance head, and likewise from the crop classifier."""
        return len(self.labels) + len(self.activities)

    @property
    def feature_format(self) -> FeatureFormat:
        """The window features that this model takes as input."""
        if self.layout == "hand":
            return FeatureFormat("hand_joints", HAND_JOINT_COLUMNS)
        stage_count = 2 if self.crop_classifier else 1
        return FeatureFormat("appearance_scores", stage_count * self.appearance_column_count)

    def compute_unreadable_mask(self, person_sizes: np.ndarray) -> np.ndarray:
        """Return (N, labels) bool: True where the person is too small to show the behaviour.

        `person_sizes` is (N,): the square root of each box's area, in source pixels.
        """
        mask = np.zeros((len(person_sizes), len(self.labels)), bool)
        for label, min_pixels in self.min_person_pixels.items():
            mask[:, self.labels.index(label)] = person_sizes < min_pixels
        return mask


def get_model_path(settings: Settings) -> Path:
    return settings.model or DEFAULT_MODEL_PATH


def read_card(path: Path) -> Card:
    try:
        with safe_open(path, "numpy") as file:
            return Card.model_validate_json((file.metadata() or {}).get(METADATA_KEY, ""))
    except (OSError, SafetensorError) as error:
        raise ClasspulseError(f"Cannot read the model {path}: {error}") from None
    except ValidationError:
        raise ClasspulseError(
            f"{path} was not made by `classpulse train`, or was made by a later release."
        ) from None


def read_labels(settings: Settings) -> list[str]:
    card = read_card(get_model_path(settings))
    if card.task != "behavior":
        raise ClasspulseError(
            f"{settings.model} is a {card.task} model: list it in companion_models."
        )
    return card.labels


def get_companion_paths(settings: Settings) -> dict[str, Path]:
    """Return the model file of each companion task."""
    paths = {task: DEFAULT_MODEL_PATH.with_stem(task) for task in (TEACHER, GESTURES)}
    for path in settings.companion_models:
        if (task := read_card(path).task) not in paths:
            raise ClasspulseError(f"{path} is a main model: name it in the setting model.")
        paths[task] = path
    return paths


def get_enabled_classes(settings: Settings) -> dict[str, set[str]]:
    """Return, per companion, the classes that reach MIN_DEFAULT_F1 or that `switch_on` lists."""
    main_card = read_card(get_model_path(settings))
    cards = {task: read_card(path) for task, path in get_companion_paths(settings).items()}
    labels_by_task = {task: card.labels[:-1] for task, card in cards.items()}
    labels_by_task[ACTIVITIES] = main_card.activities
    labels_by_task[BOUNDARIES] = [BOUNDARIES] if main_card.boundary_labels else []
    f1_by_task = {task: card.held_out_f1 for task, card in cards.items()}
    f1_by_task |= {ACTIVITIES: main_card.held_out_f1, BOUNDARIES: {}}
    _validate_switch_on(settings.switch_on, labels_by_task)
    return {
        task: {
            label
            for label in labels
            if {task, f"{task}.{label}"} & set(settings.switch_on)
            or f1_by_task[task].get(label, 0) >= MIN_DEFAULT_F1
        }
        for task, labels in labels_by_task.items()
    }


def _validate_switch_on(requested: list[str], labels_by_task: dict[str, list[str]]) -> None:
    choices = [task for task, labels in labels_by_task.items() if labels]
    choices += [
        f"{task}.{label}"
        for task, labels in labels_by_task.items()
        if task != BOUNDARIES
        for label in labels
    ]
    if unknown := set(requested) - set(choices):
        raise ClasspulseError(f"switch_on has {min(unknown)}. It can have {', '.join(choices)}.")
