"""The common representation of labelled footage, for every input format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import AfterValidator, BaseModel

from classpulse.perception.detection.detector_input import PADDING_VALUE
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.names import normalize_name
from classpulse.video.files import VideoFile
from classpulse.video.frames import Frame, Image

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp"}
STILL_SECONDS = 3
MAX_CROP_SIZE = 400
"""A clip up to this size is a crop of one person: it is pasted on a canvas at `PASTED_SIZE`."""
CANVAS_SIZE = (1280, 720)
PASTED_SIZE = 160

type Split = Literal["room", "instance"]


class Person(BaseModel):
    box: tuple[float, float, float, float] | None = None
    """x1 y1 x2 y2 in source pixels; None for the single subject of a clip."""
    behavior: str | None = None
    """The publisher's label: the only one that is scored."""
    maybe: list[str] = []
    """Classes that were not annotated here. Neither training nor scoring penalises them."""
    doubt: list[str] = []
    """Classes that may be mislabelled as `behavior`. Scoring penalises them; training does not."""
    activity: str | None = None
    """The subclass of `other`."""
    model_label: str | None = None
    """A label from a model. In training it replaces `behavior` and `maybe`."""
    original: str = ""
    """The label's name in its source, before any renaming."""
    instance: str
    """Shared by all frames of one action, which are never split between folds."""

    @property
    def training_label(self) -> str | None:
        return self.model_label or self.behavior

    def get_allowed_mask(self, labels: list[str]) -> list[bool]:
        """Return, for each of `labels`, whether training counts it as correct."""
        allowed = [self.model_label] if self.model_label else [self.behavior, *self.maybe]
        allowed += self.doubt
        return [label in allowed for label in labels]

    def get_activity_index(self, activities: list[str]) -> int:
        """Return the index of `activity` in `activities`, or -1 if there is none."""
        return activities.index(self.activity) if self.activity else -1


class Footage(BaseModel):
    kind: Literal["still", "clip", "tubes", "skeletons"]
    path: Path
    item: int = 0
    """The index of the sequence in a skeleton file."""
    group: Annotated[str, AfterValidator(normalize_name)]
    """The room, or the group of people."""
    people: dict[int, list[Person]]
    """By frame index. Except in tubes there is only frame 0, which applies to every frame."""
    fps: float = 1
    """The frame rate of the indices in `people`."""
    non_people: list[tuple[float, float, float, float]] = []
    """Boxes of a still that look like a person and are not: bags, plants, portraits."""
    rest_are_other: bool = False
    """Whether an unlabelled person is `other`, rather than unknown."""

    def get_people_at(self, t: float) -> list[Person]:
        return self.people.get(round(t * self.fps) if self.kind == "tubes" else 0, [])

    def iter_people(self) -> Iterator[Person]:
        return (person for people in self.people.values() for person in people)

    def read_frames(self, fps: float) -> Iterator[Frame]:
        """Return the pipeline's input: a still as a short video, a small clip on a canvas."""
        if self.kind == "still":
            image = read_image(self.path)
            return (Frame(index / fps, image) for index in range(round(STILL_SECONDS * fps)))
        frames = self.read_source_frames(fps)
        if self.kind == "clip":
            return (Frame(frame.t, _paste_on_canvas(frame.image)) for frame in frames)
        return frames

    def read_source_frames(self, fps: float) -> Iterator[Frame]:
        """Return the unmodified frames of a video or of a directory of images."""
        if not self.path.is_dir():
            return VideoFile(self.path).read_frames(fps)
        paths = list_images(self.path)
        indices = np.unique(np.arange(0, len(paths), self.fps / fps).astype(int))
        return (Frame(index / self.fps, read_image(paths[index])) for index in indices.tolist())


def list_images(directory: Path) -> list[Path]:
    """Return the image files sorted by frame number, zero-padded or not."""
    paths = (path for path in directory.iterdir() if path.suffix.lower() in IMAGE_SUFFIXES)
    return sorted(paths, key=lambda path: (len(path.stem), path.stem))


def read_image(path: Path) -> Image:
    image = cv2.imread(str(path)) if path.is_file() else None
    if image is None:
        raise ClasspulseError(f"{path} is missing, or is not an image.")
    return np.asarray(image, np.uint8)


def compute_canvas_transform(image: Image) -> tuple[float, int, int]:
    """Return scale, left and top of a clip's frame on the canvas; (1, 0, 0) if it is not a crop."""
    side = max(image.shape[:2])
    if side > MAX_CROP_SIZE:
        return 1.0, 0, 0
    width, height = CANVAS_SIZE
    return PASTED_SIZE / side, (width - PASTED_SIZE) // 2, (height - PASTED_SIZE) // 2


def _paste_on_canvas(image: Image) -> Image:
    scale, left, top = compute_canvas_transform(image)
    if not left:
        return image
    resized = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    canvas = np.full((CANVAS_SIZE[1], CANVAS_SIZE[0], 3), PADDING_VALUE, np.uint8)
    canvas[top : top + resized.shape[0], left : left + resized.shape[1]] = resized
    return canvas
