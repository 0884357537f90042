"""Records predictions next to their labels: per person, and as segments over time."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from classpulse.analytics.counting.camera_counter import CameraCounter
from classpulse.schemas.behaviors import OTHER
from classpulse.schemas.boxes import compute_box_sizes
from classpulse.schemas.pipeline.messages import PredictionMessage
from classpulse.schemas.settings import Settings
from classpulse.training.data.footage import Footage, Person
from classpulse.training.data.observations import LabelMatch, compute_midpoint

MISSED = "missed"

type TrackSample = tuple[int, int]
"""A message index and a row in that message: one track in one second."""


@dataclass(frozen=True)
class PersonResult:
    """One labelled person: in a still or a clip, or in one second of continuous footage."""

    kind: str
    group: str
    person: Person
    raw_prediction: str
    """The most frequent prediction, or MISSED."""
    person_size: float
    unreadable_labels: frozenset[str]
    seconds: dict[str, float]
    """Tracked time by the behaviour of the instance that contains it; `other` outside any."""

    @property
    def truth(self) -> str:
        return self.person.behavior or ""

    @property
    def prediction(self) -> str:
        """`raw_prediction`, except that a class in `person.maybe` counts as correct."""
        return self.truth if self.raw_prediction in self.person.maybe else self.raw_prediction


@dataclass(frozen=True)
class Segment:
    """One labelled or predicted instance of a behaviour."""

    behavior: str
    durations: dict[int, float]
    """Seconds, by the index of each message that it spans."""
    samples: frozenset[TrackSample]

    @property
    def duration(self) -> float:
        return sum(self.durations.values())

    def compute_iou(self, other: Segment) -> float:
        """Temporal IoU. The intersection counts only seconds on the same track."""
        intersection = sum(self.durations[index] for index, _ in self.samples & other.samples)
        return intersection / sum((self.durations | other.durations).values())


class HeadCount(NamedTuple):
    room: str
    labelled: int
    tracked: int


@dataclass
class EvaluationResults:
    people: list[PersonResult] = field(default_factory=list)
    segments: list[tuple[list[Segment], list[Segment]]] = field(default_factory=list)
    """Per video: the labelled and the predicted segments."""
    head_counts: list[HeadCount] = field(default_factory=list)
    """Per still."""

    def add_footage(
        self,
        footage: Footage,
        messages: Sequence[PredictionMessage],
        matches: Sequence[LabelMatch],
        settings: Settings,
    ) -> None:
        """Record those `matches` that have a publisher's label."""
        matches = [match for match in matches if match.person.behavior]
        if not matches:
            return
        predicted = find_predicted_segments(messages, settings)
        smoothed = {sample: segment.behavior for segment in predicted for sample in segment.samples}
        predictions = [message.get_behaviors() for message in messages]
        matches_by_person = defaultdict(list)
        for match in matches:
            matches_by_person[id(match.person)].append(match)
        self.people += [
            _build_person_result(footage, person_matches, messages, predictions, smoothed)
            for person_matches in matches_by_person.values()
        ]
        if footage.kind == "still":
            tracked_count = len(messages[-1].tracks)
            self.head_counts.append(HeadCount(footage.group, len(matches_by_person), tracked_count))
        else:
            scored_samples = set(_list_samples(matches))
            mostly_scored = [
                segment
                for segment in predicted
                if 2 * len(segment.samples & scored_samples) > len(segment.samples)
            ]
            self.segments.append((_find_labelled_segments(messages, matches), mostly_scored))


def _build_person_result(
    footage: Footage,
    matches: Sequence[LabelMatch],
    messages: Sequence[PredictionMessage],
    predictions: Sequence[Sequence[str]],
    smoothed_predictions: Mapping[TrackSample, str],
) -> PersonResult:
    """Summarise one person's `matches`. `predictions` is indexed by message, then by row."""
    person, samples = matches[0].person, _list_samples(matches)
    seconds: dict[str, float] = defaultdict(float)
    for index, row in samples:
        seconds[smoothed_predictions.get((index, row), OTHER)] += _get_duration(messages[index])
    boxes = [messages[index].boxes[row] for index, row in samples] or [person.box or (0,) * 4]
    unreadable_counts = Counter(
        messages[index].labels[column]
        for index, row in samples
        for column in np.flatnonzero(np.isnan(messages[index].scores[row]))
    )
    votes = Counter(predictions[index][row] for index, row in reversed(samples))  # ties: the latest
    return PersonResult(
        footage.kind,
        footage.group,
        person,
        votes.most_common(1)[0][0] if samples else MISSED,
        float(np.median(compute_box_sizes(np.array(boxes, np.float32)))),
        frozenset(label for label, count in unreadable_counts.items() if 2 * count > len(samples)),
        dict(seconds),
    )


def _list_samples(matches: Sequence[LabelMatch]) -> list[TrackSample]:
    return [(match.message_index, match.row) for match in matches if match.row is not None]


def _get_duration(message: PredictionMessage) -> float:
    return message.span.end - message.span.start


def _find_labelled_segments(
    messages: Sequence[PredictionMessage], matches: Sequence[LabelMatch]
) -> list[Segment]:
    matches_by_instance = defaultdict(list)
    for match in matches:
        if match.person.behavior != OTHER:
            matches_by_instance[match.person.instance, match.person.behavior or ""].append(match)
    segments = []
    for (_, behavior), instance_matches in matches_by_instance.items():
        indices = [match.message_index for match in instance_matches]
        durations = {index: _get_duration(messages[index]) for index in indices}
        segments.append(Segment(behavior, durations, frozenset(_list_samples(instance_matches))))
    return segments


def find_predicted_segments(
    messages: Sequence[PredictionMessage], settings: Settings
) -> list[Segment]:
    """Return the instances that the aggregator would count, each with its track samples."""
    behaviors = [label for label in messages[0].labels if label != OTHER]
    counter = CameraCounter(behaviors, settings)
    samples_by_person = defaultdict(list)
    for index, message in enumerate(messages):
        counter.count_message(message, message.span.start)
        row_by_track = {track_id: row for row, track_id in enumerate(message.tracks.tolist())}
        for person_id, track_id in counter.registry.list_id_pairs():
            if track_id in row_by_track:
                samples_by_person[person_id].append((index, row_by_track[track_id]))
    counter.end_all_instances()
    midpoints = np.array([compute_midpoint(message) for message in messages])
    segments = []
    for instance in counter.span_counts.ended_instances:
        indices = np.flatnonzero((instance.start < midpoints) & (midpoints < instance.end)).tolist()
        durations = {index: _get_duration(messages[index]) for index in indices}
        samples = frozenset(
            (index, row)
            for index, row in samples_by_person[instance.person_id]
            if index in durations
        )
        segments.append(Segment(instance.behavior, durations, samples))
    return segments
