"""The results of a review, as rows with named fields."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from classpulse.review.estimation import (
    AnsweredDesign,
    BehaviorEstimate,
    Estimate,
    estimate_behavior,
    estimate_difference,
    estimate_untracked_share,
)
from classpulse.review.lessons import SampledLesson
from classpulse.review.methods import write_methods_paragraph
from classpulse.review.session import ReviewSession
from classpulse.review.zones import suggest_ignore_zones

FORMAT_VERSION = 1
STUDY_SCOPE, LESSON_SCOPE = "study", "lesson"
_MAX_COMPARED_GROUPS = 8
"""A manifest column with more values than this gets no pairwise differences."""

type Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Review:
    """Each table is a list of rows for `pandas.DataFrame`. docs/review.md names the columns."""

    methods: str
    """A paragraph for a paper."""
    untracked: Estimate | None
    """The share of visible students who had no track; None until a frame has been counted."""
    estimates: Rows = field(repr=False)
    differences: Rows = field(repr=False)
    answers: Rows = field(repr=False)
    ignore_zones: Rows = field(repr=False)


def build_review(session: ReviewSession) -> Review:
    designs = session.build_answered_designs()
    estimate_rows: Rows = []
    difference_rows: Rows = []
    for scope, groups in _group_lessons(session.lessons):
        is_compared = scope != LESSON_SCOPE and len(groups) <= _MAX_COMPARED_GROUPS
        compared = {}
        for seed, (group, indices) in enumerate(groups.items()):
            group_designs = [designs[index] for index in indices]
            estimates = estimate_behaviors(group_designs, session.behaviors, seed)
            estimate_rows += build_estimate_rows(scope, group, estimates)
            if is_compared:
                compared[group] = estimates
        difference_rows += _build_difference_rows(scope, compared)
    untracked = estimate_untracked_students(session)
    return Review(
        methods=write_methods_paragraph(session, untracked),
        untracked=untracked,
        estimates=estimate_rows,
        differences=difference_rows,
        answers=_build_answer_rows(session, designs),
        ignore_zones=suggest_ignore_zones(session),
    )


def estimate_behaviors(
    designs: Sequence[AnsweredDesign], behaviors: Sequence[str], seed: int = 0
) -> dict[str, BehaviorEstimate]:
    """Omit the behaviours that are never readable."""
    return {
        behavior: estimate
        for column, behavior in enumerate(behaviors)
        if (estimate := estimate_behavior(designs, column, seed))
    }


def build_estimate_rows(scope: str, group: str, estimates: dict[str, BehaviorEstimate]) -> Rows:
    return [
        {
            "version": FORMAT_VERSION,
            "scope": scope,
            "group": group,
            "behavior": behavior,
            "answers": estimate.answer_count,
            "time_share": round(estimate.raw_share, 6),
            **_build_cells("corrected", estimate.share if estimate.answer_count else None),
            **_build_cells("precision", estimate.precision),
            **_build_cells("recall", estimate.recall),
        }
        for behavior, estimate in estimates.items()
    ]


def estimate_untracked_students(session: ReviewSession) -> Estimate | None:
    counts = [
        (len(item.boxes), int(label.answer))
        for item, label in session.list_answers()
        if item.kind == "frame" and label.answer.isdecimal()
    ]
    return estimate_untracked_share([pair[0] for pair in counts], [pair[1] for pair in counts])


def _build_cells(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate or [None] * 3, strict=True))


def _group_lessons(lessons: Sequence[SampledLesson]) -> Iterator[tuple[str, dict[str, list[int]]]]:
    """Yield each scope, with the lesson indices of each of its groups."""
    yield STUDY_SCOPE, {"": list(range(len(lessons)))}
    for column in dict.fromkeys(name for lesson in lessons for name in lesson.extra_columns):
        groups = defaultdict(list)
        for index, lesson in enumerate(lessons):
            if value := lesson.extra_columns.get(column):
                groups[value].append(index)
        yield f"manifest_{column}" if column in (STUDY_SCOPE, LESSON_SCOPE) else column, groups
    yield LESSON_SCOPE, {lesson.name: [index] for index, lesson in enumerate(lessons)}


def _build_difference_rows(scope: str, groups: dict[str, dict[str, BehaviorEstimate]]) -> Rows:
    return [
        {
            "version": FORMAT_VERSION,
            "scope": scope,
            "group": group,
            "minus_group": other_group,
            "behavior": behavior,
            "time_share": round(estimate.raw_share - others[behavior].raw_share, 6),
            **_build_cells("corrected", estimate_difference(estimate, others[behavior])),
        }
        for (group, estimates), (other_group, others) in combinations(groups.items(), 2)
        for behavior, estimate in estimates.items()
        if behavior in others and estimate.answer_count and others[behavior].answer_count
    ]


def _build_answer_rows(session: ReviewSession, designs: Sequence[AnsweredDesign]) -> Rows:
    by_name = {lesson.name: design for lesson, design in zip(session.lessons, designs, strict=True)}
    return [
        label.model_dump(exclude={"kind", "index", "analysis", "video"})
        | {
            "lesson": item.lesson.name,
            "stratum": int(item.lesson.design.strata[item.index]),
            "weight": float(1 / by_name[item.lesson.name].probabilities[item.index]),
        }
        for item, label in session.list_answers()
        if item.kind == "person"
    ]
