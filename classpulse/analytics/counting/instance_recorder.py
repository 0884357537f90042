"""Records the smoother's decisions: backdates instances, ends them and joins them across cuts."""

from collections.abc import Sequence

import numpy as np

from classpulse.analytics.counting.instances import Instance, SegmentChanges, SegmentSmoother
from classpulse.analytics.counting.span_counts import SpanCounts
from classpulse.perception.tracking.person_registry import PersonRegistry

MAX_CONTINUATION_DELAY_SECONDS = 3
"""An instance that starts this soon after a cut continues an interrupted one of its behaviour."""


class InstanceRecorder:
    """In all methods, `now` is the end of the latest span, and masks are (persons, behaviours)."""

    def __init__(
        self,
        behaviors: Sequence[str],
        registry: PersonRegistry,
        smoother: SegmentSmoother,
        span_counts: SpanCounts,
    ) -> None:
        self._behaviors = list(behaviors)
        self._registry, self._smoother, self._span_counts = registry, smoother, span_counts
        self.scene_start: float = 0
        self.scene_seconds: float = 0
        self.interrupted_instances: list[Instance] = []
        """Instances that were running at a scene change, which the next scene may continue."""

    def list_running_instances(self) -> list[Instance]:
        confirmed = self._list_instances(self._smoother.segments.is_confirmed)
        return [*confirmed, *self.interrupted_instances]

    def begin_span(self, start: float, end: float) -> None:
        """End the interrupted instances that have been unreadable for too long."""
        self.scene_seconds += end - start
        for instance in list(self.interrupted_instances):
            column = self._behaviors.index(instance.behavior)
            if start - instance.end > self._smoother.max_unreadable_seconds[column]:
                self.interrupted_instances.remove(instance)
                self._span_counts.ended_instances.append(instance)

    def record_changes(self, changes: SegmentChanges, now: float) -> None:
        self._span_counts.ended_instances += self._list_instances(changes.ended)
        for row, column in zip(*changes.confirmed.nonzero(), strict=True):
            self._confirm_instance(row, column, now)
        for row, column in zip(*changes.resumed.nonzero(), strict=True):
            self._backdate_instance(row, column, changes.previous_end[row, column], now)

    def end_person_instances(self, person_mask: np.ndarray) -> None:
        """End the running instances of the persons in the (persons,) `person_mask`."""
        mask = self._smoother.segments.is_confirmed & person_mask[:, None]
        self._span_counts.ended_instances += self._list_instances(mask)

    def interrupt_instances(self, now: float) -> None:
        """End the scene. Segments that fill a scene too short to confirm them are confirmed."""
        filling = self._smoother.find_scene_filling_segments(self.scene_seconds)
        for row, column in np.argwhere(filling):
            self._confirm_instance(row, column, now)
        self.interrupted_instances += self._list_instances(self._smoother.segments.is_confirmed)
        self.scene_seconds = 0

    def end_interrupted_instances(self) -> None:
        self._span_counts.ended_instances += self.interrupted_instances
        self.interrupted_instances = []

    def _confirm_instance(self, row: int, column: int, now: float) -> None:
        """Backdate a new instance to the start of its segment, or of an interrupted instance."""
        segments = self._smoother.segments
        segment_start = segments.start[row, column]
        counted_start = self._backdate_instance(row, column, segment_start, now)
        segments.is_confirmed[row, column] = counted_start is not None
        if counted_start is None:
            return
        segments.start[row, column] = counted_start
        if segment_start - self.scene_start <= MAX_CONTINUATION_DELAY_SECONDS:
            for instance in self.interrupted_instances:
                if instance.behavior == self._behaviors[column]:
                    segments.start[row, column] = instance.start
                    self.interrupted_instances.remove(instance)
                    break

    def _backdate_instance(self, row: int, column: int, start: float, now: float) -> float | None:
        start = max(start, now - self._smoother.settle_seconds)
        end = self._smoother.segments.end[row, column]
        person_id = int(self._registry.identities.person_ids[row])
        return self._span_counts.reassign_to_behavior(person_id, column, start, end)

    def _list_instances(self, mask: np.ndarray) -> list[Instance]:
        segments, person_ids = self._smoother.segments, self._registry.identities.person_ids
        return [
            Instance(
                int(person_ids[row]),
                self._behaviors[column],
                float(segments.start[row, column]),
                float(segments.end[row, column]),
            )
            for row, column in zip(*mask.nonzero(), strict=True)
        ]
