"""The metrics of an evaluation, as stored in figures.json. An undefined metric is None."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from classpulse.perception.detection.matching import match_pairs
from classpulse.schemas.behaviors import OTHER
from classpulse.training.evaluation.predictions import MISSED, EvaluationResults, PersonResult

METRICS_VERSION = 1
MIN_TEMPORAL_IOU = 0.5
_PERSON_SIZE_BINS = (0, 50, 80, 120, 200, 10_000)
_DECIMALS = 4

type Metrics = dict[str, Any]


def compute_metrics(results: EvaluationResults, labels: Sequence[str]) -> Metrics:
    people = results.people
    by_kind = _group_people(people, lambda result: result.kind)
    by_original_label = _group_people(people, lambda result: result.person.original)
    return {
        "version": METRICS_VERSION,
        **_compute_person_metrics(people, labels),
        "confusion": _compute_confusion(people, labels),
        "time_share": _compute_time_shares(people, labels),
        "instances": {
            label: _compute_instance_metrics(results, label) for label in labels if label != OTHER
        },
        "by_kind": {
            kind: _compute_person_metrics(group, labels) for kind, group in by_kind.items()
        },
        "by_room": _compute_room_metrics(results, labels),
        "by_person_size_in_stills": _compute_size_metrics(by_kind.get("still", []), labels),
        "by_original_label": {
            label: _compute_time_shares(group, labels) for label, group in by_original_label.items()
        },
    }


def _compute_ratio(numerator: float, denominator: float) -> float | None:
    return round(numerator / denominator, _DECIMALS) if denominator else None


def _round_score(score: float) -> float | None:
    return None if math.isnan(score) else round(float(score), _DECIMALS)


def _compute_class_scores(
    truths: list[str], predictions: list[str], labels: Sequence[str]
) -> dict[str, Metrics]:
    """Return precision, recall and F1 by label. F1 is None without a labelled example."""
    scores = np.full((3, len(labels)), np.nan)
    if truths:
        scores[:] = precision_recall_fscore_support(
            truths, predictions, labels=list(labels), average=None, zero_division=np.nan
        )[:3]
    return {
        label: {
            "labelled": truths.count(label),
            "reported": predictions.count(label),
            "precision": _round_score(precision),
            "recall": _round_score(recall),
            "f1": _round_score(f1) if label in truths else None,
        }
        for label, (precision, recall, f1) in zip(labels, scores.T, strict=True)
    }


def _compute_person_metrics(people: Sequence[PersonResult], labels: Sequence[str]) -> Metrics:
    """A missed person is a false negative. `other_flagged` is a fraction of the tracked `other`."""
    truths = [result.truth for result in people]
    predictions = [result.prediction for result in people]
    tracked = [result for result in people if result.prediction != MISSED]
    is_flagged = [result.prediction != OTHER for result in tracked if result.truth == OTHER]
    return {
        "people": len(people),
        "tracked": _compute_ratio(len(tracked), len(people)),
        "other_flagged": _compute_ratio(sum(is_flagged), len(is_flagged)),
        "classes": _compute_class_scores(truths, predictions, labels),
    }


def _compute_confusion(people: Sequence[PersonResult], labels: Sequence[str]) -> Metrics:
    """Return counts by true label, then by predicted label or MISSED."""
    columns = list(dict.fromkeys([*labels, MISSED]))
    matrix = confusion_matrix(
        [result.truth for result in people],
        [result.prediction for result in people],
        labels=columns,
    )
    return {
        label: dict(zip(columns, row, strict=True))
        for label, row in zip(labels, matrix.tolist(), strict=False)
    }


def _compute_time_shares(people: Iterable[PersonResult], labels: Sequence[str]) -> Metrics:
    """Return the labelled and the predicted shares of the tracked time, after smoothing."""
    labelled, predicted = dict.fromkeys(labels, 0.0), dict.fromkeys(labels, 0.0)
    for result in people:
        for label, seconds in result.seconds.items():
            labelled[result.truth] += seconds
            predicted[result.truth if label in result.person.maybe else label] += seconds
    total = sum(labelled.values())
    return {
        "student_seconds": round(total, 1),
        "labelled": {label: _compute_ratio(labelled[label], total) for label in labels},
        "reported": {label: _compute_ratio(predicted[label], total) for label in labels},
    }


def _compute_instance_metrics(results: EvaluationResults, behavior: str) -> Metrics:
    """Match segments at MIN_TEMPORAL_IOU. `false` counts predictions that overlap no label."""
    pairs: list[tuple[str, str]] = []  # truth and prediction; an unmatched segment gets `other`
    duration_errors, spurious_count = [], 0
    for video_segments in results.segments:
        labelled, predicted = (
            [segment for segment in segments if segment.behavior == behavior]
            for segments in video_segments
        )
        ious = np.array([[truth.compute_iou(other) for other in predicted] for truth in labelled])
        ious = ious.reshape(len(labelled), len(predicted))
        spurious_count += int((ious.max(axis=0, initial=0) == 0).sum())
        rows, columns = match_pairs(ious, MIN_TEMPORAL_IOU)
        duration_errors += [
            abs(predicted[column].duration - labelled[row].duration)
            for row, column in zip(rows, columns, strict=True)
        ]
        pairs += [(behavior, behavior)] * len(rows)
        pairs += [(behavior, OTHER)] * (len(labelled) - len(rows))
        pairs += [(OTHER, behavior)] * (len(predicted) - len(rows))
    other_seconds = sum(
        sum(result.seconds.values())
        for result in results.people
        if result.kind != "still" and result.truth == OTHER
    )
    truths, predictions = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    return _compute_class_scores(truths, predictions, [behavior])[behavior] | {
        "false": spurious_count,
        "false_per_student_hour": _compute_ratio(spurious_count, other_seconds / 3600),
        "length_error_seconds": _compute_ratio(sum(duration_errors), len(duration_errors)),
    }


def _compute_room_metrics(results: EvaluationResults, labels: Sequence[str]) -> Metrics:
    metrics = {}
    for room, people in _group_people(results.people, lambda result: result.group).items():
        metrics[room] = _compute_person_metrics(people, labels)
        metrics[room]["time_share"] = _compute_time_shares(people, labels)
        counts = [
            (still.labelled, still.tracked) for still in results.head_counts if still.room == room
        ]
        if counts:
            labelled, tracked = np.mean(counts, axis=0).round(1).tolist()
            metrics[room]["head_count"] = {"labelled": labelled, "tracked": tracked}
    return metrics


def _compute_size_metrics(people: Sequence[PersonResult], labels: Sequence[str]) -> Metrics:
    metrics = {}
    for min_size, max_size in pairwise(_PERSON_SIZE_BINS):
        group = [result for result in people if min_size <= result.person_size < max_size]
        unreadable_counts = Counter(label for result in group for label in result.unreadable_labels)
        metrics[f"{min_size}-{max_size}"] = _compute_person_metrics(group, labels) | {
            "unreadable": unreadable_counts
        }
    return metrics


def _group_people(
    people: Iterable[PersonResult], get_key: Callable[[PersonResult], str]
) -> dict[str, list[PersonResult]]:
    groups = defaultdict(list)
    for result in people:
        groups[get_key(result)].append(result)
    return dict(sorted(groups.items()))
