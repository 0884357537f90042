"""Sums the companion models' predictions into `activities`, `gestures` and `teacher`."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from classpulse.analytics.counting.details import Details
from classpulse.schemas.behaviors import OTHER
from classpulse.schemas.boxes import compute_box_centers, compute_box_sizes
from classpulse.schemas.companions import (
    ACTIVITIES,
    FACING_CAMERA,
    GESTURES,
    GESTURING,
    STANCE,
    TEACHER,
)
from classpulse.schemas.pipeline.messages import CompanionScores

GESTURE_GAP_SECONDS = 2
"""A gesture that is repeated after a gap of this length counts as a new one."""
TEACHER_MAP_SIZE = (8, 4)
"""Columns and rows."""
STANCE_THRESHOLD = 0.5
MAX_NEAR_DISTANCE = 0.8
"""Between the teacher's box and a student's, relative to the size of the student's."""
MIN_NEAR_WIDTH_RATIO, MAX_NEAR_WIDTH_RATIO = 0.6, 2
"""Teacher's box width over the student's. Outside this range they are at different depths."""


class CompanionSpan(NamedTuple):
    """One span's tracks. Arrays have one row per track."""

    start: float
    end: float
    track_ids: np.ndarray
    boxes: np.ndarray
    """x1 y1 x2 y2, in fractions of the frame."""
    is_student: np.ndarray
    is_other: np.ndarray
    """Students whose time counts as `other`."""
    teacher_index: int | None
    companions: dict[str, CompanionScores]

    @property
    def duration(self) -> float:
        return self.end - self.start


class CompanionCounter:
    def __init__(self) -> None:
        self.gesture_end_times: dict[str, float] = {}
        """When each "<track ID> <gesture>" was last predicted."""

    def count_span(self, span: CompanionSpan) -> Details:
        details: Details = {}
        if activities := span.companions.get(ACTIVITIES):
            details |= _sum_label_seconds("activities", activities, span.is_other, span.duration)
        if gestures := span.companions.get(GESTURES):
            details |= self._count_gestures(span, gestures)
        if STANCE in span.companions:
            details["teacher/seconds"] = 0.0  # `measure_teacher` adds to it
        return details

    def _count_gestures(self, span: CompanionSpan, gestures: CompanionScores) -> Details:
        details = _sum_label_seconds("gestures/seconds", gestures, span.is_student, span.duration)
        details |= {f"gestures/started/{name}": 0.0 for name in gestures.labels if name != OTHER}
        self.gesture_end_times = {
            key: end
            for key, end in self.gesture_end_times.items()
            if span.start - end < GESTURE_GAP_SECONDS
        }
        predictions = gestures.get_top_labels()[span.is_student]
        for track_id, name in zip(span.track_ids[span.is_student], predictions, strict=True):
            if name not in ("", OTHER):
                key = f"{track_id} {name}"
                details[f"gestures/started/{name}"] += key not in self.gesture_end_times
                self.gesture_end_times[key] = span.end
        return details


def _sum_label_seconds(
    path: str, companion: CompanionScores, mask: np.ndarray, duration: float
) -> Details:
    counts = Counter(companion.get_top_labels()[mask].tolist())
    return {f"{path}/{name}": counts[name] * duration for name in companion.labels if name != OTHER}


def measure_teacher(span: CompanionSpan) -> Details:
    """Describe the person at `teacher_index`, if there is one and the teacher option is on."""
    if span.teacher_index is None or STANCE not in span.companions:
        return {}
    duration, stance = span.duration, span.companions[STANCE]
    is_teacher = np.arange(len(span.track_ids)) == span.teacher_index
    flags = dict(zip(stance.labels, (stance.scores > STANCE_THRESHOLD).T, strict=True))
    # A camera that most students face is at the front, behind a teacher who faces the class.
    is_front_camera = 2 * flags[FACING_CAMERA][span.is_student].sum() > span.is_student.sum()
    is_facing_class = flags[FACING_CAMERA][is_teacher][0] != is_front_camera
    box = span.boxes[is_teacher][0]
    cell = np.minimum(
        compute_box_centers(box).clip(0) * TEACHER_MAP_SIZE, np.subtract(TEACHER_MAP_SIZE, 1)
    )
    column, row = cell.astype(int)
    details = {
        "teacher/seconds": duration,
        "teacher/facing_class": duration * bool(is_facing_class),
        "teacher/gesturing": duration * bool(flags[GESTURING][is_teacher][0]),
        "teacher/near_students": duration * _is_near_students(box, span.boxes[span.is_student]),
        f"teacher/map/{column}_{row}": duration,
    }
    if behaviors := span.companions.get(TEACHER):
        details |= _sum_label_seconds("teacher/behaviors", behaviors, is_teacher, duration)
    return details


def _is_near_students(box: np.ndarray, student_boxes: np.ndarray) -> bool:
    top_left, bottom_right = student_boxes[:, :2], student_boxes[:, 2:]
    gaps = np.maximum(np.maximum(top_left - box[2:], box[:2] - bottom_right), 0)
    width_ratios = (box[2] - box[0]) / np.maximum(bottom_right[:, 0] - top_left[:, 0], 1e-6)
    is_close = np.hypot(*gaps.T) < MAX_NEAR_DISTANCE * compute_box_sizes(student_boxes)
    is_same_depth = (width_ratios > MIN_NEAR_WIDTH_RATIO) & (width_ratios < MAX_NEAR_WIDTH_RATIO)
    return bool((is_close & is_same_depth).any())
