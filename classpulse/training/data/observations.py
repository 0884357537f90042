"""Runs the perception stages on labelled footage, and matches the tracks with the labels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgpack
import numpy as np

from classpulse.perception.crop_backends import open_crop_scorer
from classpulse.perception.detection.detections import Detections
from classpulse.perception.detection.detector_input import DetectorInput
from classpulse.perception.detection.estimator import PoseEstimator
from classpulse.perception.detection.matching import compute_iou_matrix, match_pairs
from classpulse.perception.detection.one_stage import OneStageEstimator
from classpulse.perception.stage import Perception, open_estimator
from classpulse.perception.windows.buffer import SkeletonBuffer
from classpulse.schemas.atomic_files import replace_atomically
from classpulse.schemas.behaviors import OTHER
from classpulse.schemas.boxes import compute_box_sizes
from classpulse.schemas.pipeline.messages import Origin, PredictionMessage, WindowMessage
from classpulse.schemas.pipeline.skeleton import TrackedFrame
from classpulse.schemas.settings import Settings
from classpulse.training.data.dataset import HeldOut
from classpulse.training.data.footage import Footage, Person
from classpulse.training.data.formats.pyskl import read_skeleton_frames

MIN_MATCH_IOU = 0.3
OTHER_INSTANCE_SECONDS = 10
_CACHE_SIZE = 16

type Observations = dict[int, list[WindowMessage]]
"""Window messages by index in `Dataset.footage`."""


class _CachingEstimator:
    """Skips inference on a repeated input, as when a still is played as a video."""

    def __init__(self, estimator: PoseEstimator) -> None:
        self._estimator = estimator
        self.batch_size = estimator.batch_size
        # Each entry references its input, so that the image's id() is not reused.
        self._cache: dict[object, tuple[DetectorInput, Detections]] = {}

    def estimate_poses(self, inputs: Iterable[DetectorInput]) -> list[Detections]:
        inputs = list(inputs)
        keys = [(id(item.frame.image), item.region, item.scale) for item in inputs]
        misses = {
            key: item for key, item in zip(keys, inputs, strict=True) if key not in self._cache
        }
        detections = self._estimator.estimate_poses(list(misses.values()))
        new_entries = zip(misses.values(), detections, strict=True)
        entries = self._cache | dict(zip(misses, new_entries, strict=True))
        self._cache = dict(list(entries.items())[-_CACHE_SIZE:])
        return [entries[key][1] for key in keys]


class Observer:
    """Converts footage to window messages. The detector is loaded on first use."""

    def __init__(
        self,
        settings: Settings,
        create_estimator: Callable[[Settings], PoseEstimator] = open_estimator,
    ) -> None:
        self._settings, self._create_estimator = settings, create_estimator

    @cached_property
    def _perception(self) -> Perception:
        estimator = self._create_estimator(self._settings)
        has_heads = isinstance(estimator, OneStageEstimator)
        crop_scorer = open_crop_scorer(self._settings) if has_heads else None
        return Perception(self._settings, _CachingEstimator(estimator), crop_scorer)

    def observe_footage(self, footage: Footage) -> list[WindowMessage]:
        if footage.kind == "skeletons":
            return build_windows(read_skeleton_frames(footage))
        frames = footage.read_frames(self._settings.analysis_fps)
        return build_windows(self._perception.track_frames(frames))


def build_windows(frames: Iterable[TrackedFrame]) -> list[WindowMessage]:
    return list(SkeletonBuffer(Origin(camera="footage", room="footage")).stream_messages(frames))


def compute_midpoint(message: WindowMessage | PredictionMessage) -> float:
    return (message.span.start + message.span.end) / 2


@dataclass(frozen=True)
class LabelMatch:
    """One labelled person in one message."""

    person: Person
    message_index: int
    row: int | None
    """The row of the person's track in the message; None if the person was missed."""


def match_labels(
    footage: Footage,
    messages: Sequence[WindowMessage | PredictionMessage],
    held_out: HeldOut | None = None,
) -> Iterator[LabelMatch]:
    """Yield a match per label and message; with `held_out`, only for the people that it has."""
    for message_index, message in enumerate(messages):
        for person, row in _match_message(footage, message):
            if held_out is None or held_out.has_example(footage.group, person.instance):
                yield LabelMatch(person, message_index, row)


def _match_message(
    footage: Footage, message: WindowMessage | PredictionMessage
) -> Iterator[tuple[Person, int | None]]:
    t = compute_midpoint(message)
    people = footage.get_people_at(t)
    if people and people[0].box is None:  # a clip's label applies to its largest person
        sizes = compute_box_sizes(message.boxes)
        yield people[0], int(sizes.argmax()) if len(sizes) else None
        return
    boxes = np.array([person.box for person in people], np.float32).reshape(-1, 4)
    person_indices, rows = match_pairs(compute_iou_matrix(boxes, message.boxes), MIN_MATCH_IOU)
    row_by_person = dict(zip(person_indices.tolist(), rows.tolist(), strict=True))
    for person_index, person in enumerate(people):
        yield person, row_by_person.get(person_index)
    if footage.rest_are_other:
        instance = str(footage.path)
        if footage.kind != "still":
            instance += f"@{int(t // OTHER_INSTANCE_SECONDS)}"
        for row in np.setdiff1d(np.arange(len(message.boxes)), rows).tolist():
            box = tuple(message.boxes[row].tolist())
            yield Person(box=box, behavior=OTHER, instance=instance), row


def save_observations(observations: Observations, path: Path) -> None:
    packed = [
        (index, [message.pack() for message in messages])
        for index, messages in observations.items()
    ]
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(msgpack.packb(packed))


def load_observations(path: Path) -> Observations:
    packed = msgpack.unpackb(path.read_bytes())
    return {index: list(map(WindowMessage.unpack, messages)) for index, messages in packed}
