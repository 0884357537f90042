"""Passes one camera's messages through identity, teacher role, smoothing and span counts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from classpulse.analytics.counting.companion_counter import (
    CompanionCounter,
    CompanionSpan,
    measure_teacher,
)
from classpulse.analytics.counting.hand_map import UNLOCATED, assign_regions
from classpulse.analytics.counting.instance_recorder import InstanceRecorder
from classpulse.analytics.counting.instances import Segments, SegmentSmoother
from classpulse.analytics.counting.observations import PersonScores, TrackObservations
from classpulse.analytics.counting.readability import is_too_small
from classpulse.analytics.counting.span_counts import (
    ClosedSpans,
    Role,
    RoleDetails,
    SpanCounts,
    SpanHistory,
)
from classpulse.analytics.counting.teacher import MAX_TRACK_GAP_SECONDS, Roles, TeacherDetector
from classpulse.perception.tracking.person_registry import Assignment, Discontinuity, PersonRegistry
from classpulse.perception.tracking.person_table import PersonTable
from classpulse.schemas.api.intervals import UNREADABLE_VIEW, has_image_fault
from classpulse.schemas.behaviors import OTHER, RAISING_HAND, SLEEPING, STANDING, USING_PHONE
from classpulse.schemas.companions import BOUNDARIES
from classpulse.schemas.pipeline.messages import CompanionScores, PredictionMessage, Span
from classpulse.schemas.pipeline.skeleton import CAMERA_MOVING, SCENE_CUT
from classpulse.schemas.settings import Settings

STATIONARY_BEHAVIORS = (SLEEPING, USING_PHONE)
MAX_LIVE_DELAY_SECONDS = 60
MAX_RECORDING_DELAY_SECONDS = 900
"""For how long counts stay open while a person may yet become the teacher."""


class TrackPrediction(NamedTuple):
    track: int
    box: tuple[float, float, float, float]
    """x1 y1 x2 y2, in source pixels."""
    behavior: str
    """The classifier's prediction for this span, before smoothing."""
    role: Role


@dataclass
class CameraProgress:
    """The latest accepted span's area, epoch and sequence number; the end of counted time."""

    area: str = ""
    epoch: int = -1
    seq: int = -1
    end: float = -math.inf


class CameraCounter:
    """Calls the counting rules in order, and keeps the rows of their person tables aligned."""

    def __init__(self, behaviors: Sequence[str], settings: Settings) -> None:
        self.behaviors = list(behaviors)
        self.settings = settings
        self.progress = CameraProgress()
        self.registry = PersonRegistry()
        self.teacher_detector = TeacherDetector()
        self.smoother = SegmentSmoother(behaviors, settings)
        self.span_counts = SpanCounts(behaviors)
        self.recorder = InstanceRecorder(behaviors, self.registry, self.smoother, self.span_counts)
        self.companion_counter = CompanionCounter()
        self._standing_columns = np.array([name == STANDING for name in behaviors], bool)
        self._stationary_columns = np.array([n in STATIONARY_BEHAVIORS for n in behaviors], bool)

    @property
    def person_tables(self) -> dict[str, PersonTable]:
        """The keys, like the tables' field names, are part of the serialised state."""
        return {
            "identities": self.registry.identities,
            "roles": self.teacher_detector.roles,
            "segments": self.smoother.segments,
        }

    def get_final_time(self, is_live: bool) -> float:
        """Return the time before which no count can change.

        A recording also waits for the end of each instance that is in a gap.
        """
        end, identities = self.progress.end, self.registry.identities
        max_absent_seconds = MAX_TRACK_GAP_SECONDS if is_live else math.inf
        undecided = [self.teacher_detector.get_undecided_start(identities, max_absent_seconds)]
        if not is_live:
            undecided += [instance.end for instance in self.recorder.list_running_instances()]
        max_delay = MAX_LIVE_DELAY_SECONDS if is_live else MAX_RECORDING_DELAY_SECONDS
        return min(end - self.smoother.settle_seconds, max(min(undecided), end - max_delay))

    def accept_span(self, span: Span) -> bool:
        """Record the span's sequence number. Returns False if it is repeated or superseded."""
        progress, origin = self.progress, span.origin
        if (origin.epoch, span.seq) <= (progress.epoch, progress.seq):
            return False
        progress.area, progress.epoch, progress.seq = origin.view.area, origin.epoch, span.seq
        self.registry.observe_lease_epoch(origin.epoch)
        return True

    def count_message(self, message: PredictionMessage, start: float) -> list[TrackPrediction]:
        """Count the part of the message's span from `start` on."""
        span, teacher_zone = message.span, message.span.origin.view.teacher_zone
        flags = self._begin_span(span, start)
        tracks = TrackObservations.from_message(message, self.behaviors)
        rows, is_unique, _ = self._assign_persons(tracks, start, span.end, flags)
        identities, present_rows = self.registry.identities, rows[is_unique]
        observed = PersonScores.from_tracks(
            tracks.scores[is_unique],
            tracks.predictions[is_unique],
            present_rows,
            len(self.registry),
        )

        if teacher_zone:
            is_teacher = self.teacher_detector.apply_zone(identities, teacher_zone)
        else:
            is_teacher = self._infer_teacher(observed, start, span.end)
        is_student = identities.is_present & ~is_teacher
        observed.restrict_to_students(is_student)

        companions = _select_companion_rows(message, tracks.message_rows[is_unique])
        if boundaries := companions.get(BOUNDARIES):
            observed.apply_boundary_scores(boundaries, present_rows, self.behaviors)
        is_other = self._count_behaviors(observed, is_student, span, start, flags)
        if companions:
            teacher_index = self.teacher_detector.select_described_teacher(
                identities, present_rows, is_teacher, has_zone=bool(teacher_zone)
            )
            is_described = np.arange(len(present_rows)) == teacher_index
            companion_span = CompanionSpan(
                start=start,
                end=span.end,
                track_ids=tracks.track_ids[is_unique],
                boxes=tracks.boxes[is_unique],
                is_student=is_student[present_rows] & ~is_described,
                is_other=is_other[present_rows],
                teacher_index=teacher_index,
                companions=companions,
            )
            self._count_companions(companion_span, present_rows, is_teacher)

        if (is_expired := self.registry.find_expired()).any():
            self.recorder.end_person_instances(is_expired)
            self._remove_persons(is_expired)
        return self._list_predictions(message, tracks, is_teacher[rows])

    def close_interval(self, end: float) -> ClosedSpans:
        return self.span_counts.close_interval(end, self.recorder.list_running_instances())

    def end_all_instances(self) -> None:
        """End every instance and remove every person."""
        self._end_scene()
        self.recorder.end_interrupted_instances()

    def _begin_span(self, span: Span, start: float) -> list[str]:
        """End the scene if the registry reports a discontinuity, and return the span's flags."""
        flags = list(span.flags)
        match self.registry.observe_scene(span.scene, gap_seconds=start - self.progress.end):
            case Discontinuity.TIMEOUT:
                self.end_all_instances()
                self.recorder.scene_start = start
            case Discontinuity.SCENE_CHANGE:
                self._end_scene()
                self.recorder.scene_start = start
                if CAMERA_MOVING not in flags:
                    flags.append(SCENE_CUT)
        self.progress.end = span.end
        self.recorder.begin_span(start, span.end)
        return flags

    def _end_scene(self) -> None:
        self.recorder.interrupt_instances(self.progress.end)
        self._remove_persons(np.ones(len(self.registry), bool))

    def _assign_persons(
        self, tracks: TrackObservations, start: float, end: float, flags: list[str]
    ) -> Assignment:
        is_stationary = (self.smoother.segments.is_confirmed & self._stationary_columns).any(axis=1)
        is_stationary &= CAMERA_MOVING not in flags
        assignment = self.registry.assign_tracks(
            tracks.track_ids, tracks.boxes, start, end, is_stationary
        )
        if new_count := len(assignment.new_boxes):
            shape = (new_count, len(self.behaviors))
            self.teacher_detector.roles.append_rows(Roles.from_boxes(assignment.new_boxes))
            self.smoother.segments.append_rows(Segments.from_shape(*shape))
        return assignment

    def _remove_persons(self, mask: np.ndarray) -> None:
        for table in self.person_tables.values():
            table.remove_rows(mask)

    def _infer_teacher(self, observed: PersonScores, start: float, end: float) -> np.ndarray:
        """Return the teacher mask. A new teacher's roaming time is removed from student time."""
        identities, roles = self.registry.identities, self.teacher_detector.roles
        is_standing = (observed.is_predicted & self._standing_columns).any(axis=1)
        row = self.teacher_detector.update_roles(identities, is_standing, start, end)
        if row is not None:
            rows = [row, *self.teacher_detector.find_earlier_tracks(identities, row, end)]
            self.recorder.end_person_instances(np.isin(np.arange(len(self.registry)), rows))
            for index in rows:
                self.smoother.reset_person(index)
                person_id = int(identities.person_ids[index])
                self.span_counts.reassign_to_teacher(person_id, roles.roaming_start[index])
        return roles.is_teacher

    def _count_behaviors(
        self,
        observed: PersonScores,
        is_student: np.ndarray,
        span: Span,
        start: float,
        flags: list[str],
    ) -> np.ndarray:
        """Return the mask of students who count as `other` and have no predicted behaviour."""
        identities, counts = self.registry.identities, self.span_counts
        changes = self.smoother.update_segments(observed, start, span.end)
        categories = counts.categorize_persons(identities.is_present, is_student, changes.active)
        too_small = is_too_small(identities.boxes, span.size, self.settings.input_size)
        unreadable = np.column_stack([np.isnan(observed.scores), too_small]) & is_student[:, None]
        starts = np.full(len(categories), start, np.float64)
        rows = SpanHistory(
            starts, identities.person_ids, identities.track_ids, categories, unreadable
        )
        counts.append_span((start, span.end), rows.select_rows(identities.is_present), flags)
        self.recorder.record_changes(changes, span.end)
        if RAISING_HAND in self.behaviors:
            self._locate_new_hands(changes.confirmed, is_student)
        return (categories == counts.other_category) & ~observed.is_predicted.any(axis=1)

    def _locate_new_hands(self, is_confirmed: np.ndarray, is_student: np.ndarray) -> None:
        """Record the region of each hand that starts an instance, and does not continue one."""
        identities, segments = self.registry.identities, self.smoother.segments
        is_new = (
            is_confirmed & segments.is_confirmed & (segments.start >= self.recorder.scene_start)
        )
        column = self.behaviors.index(RAISING_HAND)
        if not is_new[:, column].any():
            return
        regions = assign_regions(identities.boxes[is_student])
        self.span_counts.role_details += [
            RoleDetails(
                float(segments.start[row, column]),
                int(identities.person_ids[row]),
                "student",
                {f"hand_map/{region}": 1},
            )
            for row, region in zip(np.flatnonzero(is_student), regions, strict=True)
            if is_new[row, column] and region != UNLOCATED
        ]

    def _count_companions(
        self, span: CompanionSpan, rows: np.ndarray, is_teacher: np.ndarray
    ) -> None:
        """`rows`: the registry row of each track of `span`."""
        counts = self.span_counts
        counts.add_details(self.companion_counter.count_span(span), span.start)
        if details := measure_teacher(span):
            row = rows[span.teacher_index]
            if is_teacher[row]:
                counts.add_details(details, span.start)
            else:
                person_id = int(self.registry.identities.person_ids[row])
                counts.role_details.append(RoleDetails(span.start, person_id, "teacher", details))

    def _list_predictions(
        self, message: PredictionMessage, tracks: TrackObservations, is_teacher: np.ndarray
    ) -> list[TrackPrediction]:
        labels, boxes = [*self.behaviors, OTHER], message.boxes[tracks.message_rows]
        columns = (tracks.track_ids, boxes, tracks.predictions, is_teacher)
        return [
            TrackPrediction(track, tuple(box), labels[index], "teacher" if teacher else "student")
            for track, box, index, teacher in zip(*(a.tolist() for a in columns), strict=True)
        ]


def _select_companion_rows(
    message: PredictionMessage, rows: np.ndarray
) -> dict[str, CompanionScores]:
    if UNREADABLE_VIEW in message.span.flags or has_image_fault(message.span.flags):
        return {}
    return {
        name: CompanionScores(labels=companion.labels, scores=companion.scores[rows])
        for name, companion in message.companions.items()
    }
