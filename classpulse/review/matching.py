"""Finds the student-second that each label is about, also in a later analysis of its video."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from classpulse.review.labels import Label
from classpulse.review.lessons import SampledLesson, read_scores
from classpulse.review.sampling import assign_strata
from classpulse.review.session import ReviewSession
from classpulse.schemas.boxes import compute_iou

_MIN_IOU = 0.5


@dataclass(frozen=True)
class LabelledRow:
    lesson: SampledLesson
    label: Label
    span: np.void
    box: np.ndarray
    inputs: np.ndarray
    readable: np.ndarray
    weight: float
    """The rows of its stratum in the lesson, over the labelled ones."""


def match_labels(session: ReviewSession) -> Iterator[LabelledRow]:
    """Yield the students whose behaviour was judged, by lesson and time, with the latest answer."""
    for lesson in session.lessons:
        labels = [
            label
            for label in session.labels
            if (label.video, label.kind) == (lesson.video_id, "person")
        ]
        if not labels:
            continue
        scores = read_scores(lesson.directory)
        span_ends = scores.spans["start"] + scores.spans["duration"]
        label_by_row = {}
        for label in labels:
            # The first span to end after the label's start, unless the label is before it too.
            index = np.searchsorted(span_ends, label.time + 1e-3)
            if index == len(span_ends) or scores.spans["start"][index] >= label.time + 1:
                continue
            first, last = np.searchsorted(scores.span_indices, [index, index + 1])
            overlaps = compute_iou(
                scores.boxes[first:last].astype(float), np.array(label.box, float)
            )
            if overlaps.max(initial=0) >= _MIN_IOU:
                label_by_row[int(first + overlaps.argmax())] = label
        rows = sorted(row for row, label in label_by_row.items() if label.answer in lesson.labels)
        strata = assign_strata(scores.counted, scores.margins, scores.readable)
        sizes, counts = np.bincount(strata), np.bincount(strata[list(label_by_row)])
        for row in rows:
            yield LabelledRow(
                lesson=lesson,
                label=label_by_row[row],
                span=scores.spans[scores.span_indices[row]].copy(),
                box=scores.boxes[row].copy(),
                inputs=scores.inputs[row].astype(np.float32),
                readable=scores.readable[row].copy(),
                weight=sizes[strata[row]] / counts[strata[row]],
            )
