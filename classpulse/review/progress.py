"""The running estimates of a review, and whether more answers are worth their time."""

import math

from pydantic import BaseModel

from classpulse.review.estimation import Estimate
from classpulse.review.results import (
    STUDY_SCOPE,
    Rows,
    build_estimate_rows,
    estimate_behaviors,
    estimate_untracked_students,
)
from classpulse.review.session import ReviewSession
from classpulse.review.zones import suggest_ignore_zones

TARGET_ANSWER_COUNT = 300
STEP_ANSWER_COUNT = 100
MIN_WORTHWHILE_NARROWING = 0.01
"""More answers are worthwhile while STEP_ANSWER_COUNT of them narrow an interval by this much."""


class Progress(BaseModel):
    estimates: Rows
    untracked: Estimate | None
    ignore_zones: Rows
    step: int = STEP_ANSWER_COUNT
    narrowing: float
    """By how much `step` more answers are expected to narrow the study's widest interval."""
    is_enough: bool


def compute_progress(session: ReviewSession) -> Progress:
    estimates = estimate_behaviors(session.build_answered_designs(), session.behaviors)
    answer_count = sum(item.kind == "person" for item, _ in session.list_answers())
    width = max((item.share.high - item.share.low for item in estimates.values()), default=0)
    narrowing = width * (1 - math.sqrt(answer_count / (answer_count + STEP_ANSWER_COUNT)))
    return Progress(
        estimates=build_estimate_rows(STUDY_SCOPE, "", estimates),
        untracked=estimate_untracked_students(session),
        ignore_zones=suggest_ignore_zones(session),
        narrowing=narrowing,
        is_enough=answer_count >= STEP_ANSWER_COUNT and narrowing < MIN_WORTHWHILE_NARROWING,
    )
