"""Counts a whole recording, and derives its intervals, instances and person rows from one count."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from classpulse.analytics.counting.aggregator import RoomAggregator
from classpulse.analytics.counting.camera_counter import TrackPrediction
from classpulse.analytics.counting.instances import Instance
from classpulse.analytics.counting.span_counts import Role, SpanHistory
from classpulse.analytics.intervals import iter_parts
from classpulse.analytics.stages import apply_stages
from classpulse.schemas.api.intervals import Interval, has_image_fault
from classpulse.schemas.api.lessons import Lesson
from classpulse.schemas.behaviors import OTHER
from classpulse.schemas.pipeline.messages import PredictionMessage
from classpulse.schemas.settings import Settings
from classpulse.schemas.teaching import Teaching

_TRACK_DTYPE = np.dtype([("track", np.int64), ("box", np.float32, 4), ("prediction", np.int8)])


class CountedPerson(NamedTuple):
    track: int
    person_id: int
    box: tuple[float, float, float, float]
    """x1 y1 x2 y2, in source pixels."""
    behavior: str | None
    """The behaviour that was counted, or `other`; None for the teacher."""
    role: Role
    prediction: str
    """The classifier's prediction for this span, before smoothing."""
    unreadable: tuple[str, ...]
    """The behaviours that were unreadable on this person, or not measured in the stage."""


@dataclass(frozen=True)
class CountedSpan:
    """The final result for up to one second."""

    start: float
    end: float
    flags: list[str]
    behaviors: Sequence[str]
    unmeasured: Sequence[str]
    """The behaviours that the span's stage does not measure."""
    rows: SpanHistory
    tracks: np.ndarray
    """The message's tracks, as `_TRACK_DTYPE` records."""

    @property
    def is_covered(self) -> bool:
        return not has_image_fault(self.flags)

    @property
    def student_count(self) -> int:
        return int(np.count_nonzero(self.rows.categories <= len(self.behaviors)))

    def list_people(self) -> list[CountedPerson]:
        labels, rows, people = [*self.behaviors, OTHER], self.rows, []
        counted_labels = [*(OTHER if name in self.unmeasured else name for name in labels), None]
        tracks = {int(record["track"]): record for record in self.tracks}
        columns = (rows.track_ids, rows.person_ids, rows.categories, rows.unreadable_masks[:, :-1])
        for track, person_id, category, mask in zip(*(a.tolist() for a in columns), strict=True):
            behavior, record = counted_labels[category], tracks[track]
            unreadable = tuple(
                name
                for name, is_unreadable in zip(self.behaviors, mask, strict=True)
                if is_unreadable or name in self.unmeasured
            )
            box, prediction = tuple(record["box"].tolist()), labels[record["prediction"]]
            role: Role = "teacher" if behavior is None else "student"
            people.append(
                CountedPerson(track, person_id, box, behavior, role, prediction, unreadable)
            )
        return people


class RecordingCounts(NamedTuple):
    """Each list is sorted by time, and all three have the same totals."""

    intervals: list[Interval]
    instances: list[Instance]
    spans: list[CountedSpan]


class _PendingSpan(NamedTuple):
    start: float
    end: float
    flags: list[str]
    tracks: np.ndarray


class RecordingCounter:
    """Takes one camera's messages, with times relative to the start of the lesson."""

    def __init__(self, labels: Sequence[str], settings: Settings) -> None:
        self._aggregator = RoomAggregator(
            "", labels, settings, withhold=False, start=0, is_live=False
        )
        self._intervals: list[Interval] = []
        self._instances: list[Instance] = []
        self._spans: list[_PendingSpan] = []
        self._row_batches = [SpanHistory.create_empty(len(self._aggregator.behaviors))]
        self._aggregator.on_instance = self._instances.append
        self._aggregator.on_final_rows = self._row_batches.append

    def add_message(self, message: PredictionMessage) -> list[TrackPrediction]:
        """Count `message`, and return its predictions with the roles that are known so far."""
        aggregator, span = self._aggregator, message.span
        predictions = aggregator.add_message(message)
        start = span.get_start_after(self._spans[-1].end if self._spans else 0)
        if start < span.end:
            labels = [*aggregator.behaviors, OTHER]
            records = [(item.track, item.box, labels.index(item.behavior)) for item in predictions]
            tracks = np.array(records, _TRACK_DTYPE)
            self._spans.append(_PendingSpan(start, span.end, span.flags, tracks))
        self._intervals += aggregator.advance_watermark(aggregator.watermark)
        return predictions

    def finish_counts(self, lesson: Lesson, teaching: Teaching) -> RecordingCounts:
        """Call once, after the last message. The result is on the clock of `lesson`."""
        offset = lesson.start
        self._intervals += self._aggregator.finish_intervals(round(lesson.end - offset, 6))
        for interval in self._intervals:
            interval.room = lesson.room
            interval.start = round(interval.start + offset, 6)
            interval.end = round(interval.end + offset, 6)
        intervals = list(apply_stages(self._intervals, [lesson], teaching))
        spans = list(self._iter_counted_spans(intervals, teaching, offset))
        shifted = [
            item._replace(start=round(item.start + offset, 6), end=round(item.end + offset, 6))
            for item in sorted(self._instances, key=lambda item: item.start)
        ]
        instances = [
            instance
            for name in self._aggregator.behaviors
            for instance in _measure_instances(name, shifted, spans, intervals, teaching)
        ]
        return RecordingCounts(intervals, sorted(instances, key=lambda item: item.start), spans)

    def _iter_counted_spans(
        self, intervals: list[Interval], teaching: Teaching, offset: float
    ) -> Iterator[CountedSpan]:
        batches = [vars(batch).values() for batch in self._row_batches]
        history = SpanHistory(*map(np.concatenate, zip(*batches, strict=True)))
        parts, behaviors = deque(iter_parts(intervals)), self._aggregator.behaviors
        for span in self._spans:
            start, end = round(span.start + offset, 6), round(span.end + offset, 6)
            while parts and parts[0].end <= start:
                parts.popleft()
            if parts:
                row_range = np.searchsorted(history.span_starts, [span.start, span.end])
                rows = history.select_rows(slice(*row_range))
                unmeasured = teaching.get_unmeasured_behaviors(parts[0].stage)
                end = min(end, parts[0].end)
                yield CountedSpan(start, end, span.flags, behaviors, unmeasured, rows, span.tracks)


def _measure_instances(
    behavior: str,
    instances: list[Instance],
    spans: list[CountedSpan],
    intervals: list[Interval],
    teaching: Teaching,
) -> Iterator[Instance]:
    """Yield the instances of `behavior` with their `seconds`, split by stages that omit it."""
    unmeasured_starts = [
        part.start
        for part in iter_parts(intervals)
        if behavior in teaching.get_unmeasured_behaviors(part.stage)
    ]
    waiting = deque(item for item in enumerate(instances) if item[1].behavior == behavior)
    running: dict[int, Instance] = {}
    # By instance index and the number of preceding unmeasured parts: (start, end, counted seconds).
    overlaps: dict[tuple[int, int], list[tuple[float, float, float]]] = defaultdict(list)
    for span in spans:
        while waiting and waiting[0][1].start < span.end:
            running.update([waiting.popleft()])
        running = {index: item for index, item in running.items() if item.end > span.start}
        if not running or behavior in span.unmeasured or not span.student_count:
            continue
        run_index = int(np.searchsorted(unmeasured_starts, span.start))
        counted = _select_counted_instances(running, span, span.behaviors.index(behavior))
        for index in running:
            seconds = (span.end - span.start) * (index in counted)
            overlaps[index, run_index].append((span.start, span.end, seconds))
    for (index, _), rows in overlaps.items():
        starts, ends, durations = zip(*rows, strict=True)
        yield instances[index]._replace(
            start=starts[0], end=ends[-1], seconds=round(sum(durations), 6)
        )


def _select_counted_instances(
    running: dict[int, Instance], span: CountedSpan, category: int
) -> list[int]:
    """Return the keys of the `running` instances that the span's rows of `category` count for.

    An instance that continues across a scene cut has the person ID of its last scene, which is
    higher than every ID of the earlier scenes.
    """
    person_ids = set(span.rows.person_ids[span.rows.categories == category].tolist())
    ranked = sorted(
        running,
        key=lambda index: (running[index].person_id in person_ids, running[index].person_id),
        reverse=True,
    )
    return ranked[: len(person_ids)]
