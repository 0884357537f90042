"""Generates teaching suggestions from a lesson's intervals, using the configured strategies."""

import math
from collections.abc import Collection, Sequence
from itertools import pairwise

from classpulse.analytics.intervals import coarsen_intervals
from classpulse.analytics.labels import format_label
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.api.lessons import Suggestion
from classpulse.schemas.behaviors import RAISING_HAND, SLEEPING, STANDING, USING_PHONE
from classpulse.schemas.teaching import UNMARKED, Strategy, Teaching

MIN_STEP_SECONDS = 60
MIN_BASELINE_SECONDS = 120
MIN_MEASURED_SHARE = 0.5  # of student time, for a behaviour to have a rate
_RATE_FORMATS = {
    "pa": "{:.2f} hands per student and minute",
    "ma": "{:.0%} of student time standing",
    "ot": "{:.0%} of student time with a phone or asleep",
}
OFF_TASK_BEHAVIORS = (USING_PHONE, SLEEPING)
type Rates = dict[str, float]


def find_unreadable_off_task(intervals: Sequence[Interval]) -> list[str]:
    """Return the behaviours of `ot` that are unreadable in any of `intervals`."""
    return [name for name in OFF_TASK_BEHAVIORS if any(i.is_unreadable(name) for i in intervals)]


def compute_rates(interval: Interval, omitted: Collection[str] = ()) -> Rates:
    """Return `pa`, `ma` and `ot` per student, omitting the unreadable and the mostly unmeasured.

    Unlike the profile they do not sum to 1, so a decrease in one does not increase another.
    `ot` excludes the behaviours in `omitted`.
    """
    shares = {
        name: share
        for name, share in (interval.time_share or {}).items()
        if share is not None
        and interval.get_measured_seconds(name) > MIN_MEASURED_SHARE * interval.reported_seconds
    }
    rates = {}
    if RAISING_HAND in shares and interval.started:
        hand_count = interval.started[RAISING_HAND] or 0
        rates["pa"] = 60 * hand_count / interval.get_readable_seconds(RAISING_HAND)
    if STANDING in shares:
        rates["ma"] = shares[STANDING]
    off_task = [name for name in OFF_TASK_BEHAVIORS if name not in omitted]
    if off_task and shares.keys() >= set(off_task):
        rates["ot"] = sum(shares[name] for name in off_task)
    return rates


def generate_suggestions(intervals: Sequence[Interval], teaching: Teaching) -> list[Suggestion]:
    """`intervals`: one lesson's, after `apply_stages`. A suggestion uses no data after its end."""
    if not intervals:
        return []
    # The first and the last interval may be clipped to the lesson.
    length = max(round(interval.end - interval.start, 3) for interval in intervals)
    step_seconds = length * math.ceil(MIN_STEP_SECONDS / length)
    coarse_intervals = coarsen_intervals(intervals, step_seconds, intervals[0].end - length)
    suggestions = []
    for name, strategy in teaching.strategies.items():
        steps = _select_steps(coarse_intervals, strategy, teaching)
        suggestions += _apply_strategy(name, strategy, steps, teaching)
    return sorted(suggestions, key=lambda suggestion: suggestion.end)


def _select_steps(
    intervals: list[Interval], strategy: Strategy, teaching: Teaching
) -> list[Interval]:
    return [
        interval
        for interval in intervals
        if _has_rates(interval, strategy, find_unreadable_off_task([interval]))
        and interval.coverage >= teaching.least_coverage
        and (strategy.during is None or (interval.stage or UNMARKED) in strategy.during)
    ]


def _has_rates(step: Interval, strategy: Strategy, omitted: list[str]) -> bool:
    return compute_rates(step, omitted).keys() >= strategy.weights.keys()


def _apply_strategy(
    name: str, strategy: Strategy, steps: list[Interval], teaching: Teaching
) -> list[Suggestion]:
    def score_rates(rates: Rates) -> float:
        return sum(
            weight * max(rates[key], teaching.false_alarms.get(key, 0))
            for key, weight in strategy.weights.items()
        )

    suggestions: list[Suggestion] = []
    for step_count, latest in enumerate(steps, start=1):
        if suggestions and latest.end - suggestions[-1].end < 60 * strategy.cool_down_minutes:
            continue
        window_start = latest.end - 60 * strategy.minutes
        window = [step for step in steps[:step_count] if step.end > window_start]
        if window[0].start > window_start or any(a.end < b.start for a, b in pairwise(window)):
            continue
        baseline: list[Interval] = []
        if strategy.compared_with_minutes:
            baseline_start = window[0].start - 60 * strategy.compared_with_minutes
            earlier_steps = steps[: step_count - len(window)]
            baseline = [step for step in earlier_steps if step.end > baseline_start]
            if sum(step.end - step.start for step in baseline) < MIN_BASELINE_SECONDS:
                continue
        # Compare the same behaviours throughout, or one that becomes readable would be a rise.
        omitted = find_unreadable_off_task([*baseline, *window]) if "ot" in strategy.weights else []
        if not _has_rates(latest, strategy, omitted):
            continue
        baseline_rates = _average_rates(baseline, strategy, omitted) if baseline else None
        baseline_score = score_rates(baseline_rates or dict.fromkeys(strategy.weights, 0))
        min_change = (
            min(score_rates(compute_rates(step, omitted)) for step in window) - baseline_score
        )
        students = min(step.students or 0 for step in window)
        threshold = max(strategy.threshold, strategy.least_relative_change * abs(baseline_score))
        if min_change >= threshold and min_change * students >= strategy.least_students:
            rates = _average_rates(window, strategy, omitted)
            score = score_rates(rates) - baseline_score
            evidence = _format_evidence(rates, baseline_rates, score, strategy, students)
            for behavior in omitted:
                evidence += f" {format_label(behavior)} could not be read, and is not included."
            suggestions.append(
                Suggestion(
                    strategy=name,
                    start=window[0].start,
                    end=latest.end,
                    observation=strategy.observation,
                    advice=strategy.advice,
                    evidence=evidence,
                    rates=rates,
                    rates_before=baseline_rates,
                    score=round(score, 4),
                    threshold=strategy.threshold,
                    students=round(students, 1),
                )
            )
    return suggestions


def _average_rates(steps: list[Interval], strategy: Strategy, omitted: list[str]) -> Rates:
    step_rates = [compute_rates(step, omitted) for step in steps]
    return {
        key: round(sum(rates[key] for rates in step_rates) / len(steps), 4)
        for key in strategy.weights
    }


def _format_rates(rates: Rates) -> str:
    return ", ".join(_RATE_FORMATS[key].format(value) for key, value in rates.items())


def _format_evidence(
    rates: Rates, baseline_rates: Rates | None, score: float, strategy: Strategy, students: float
) -> str:
    comparison = f", against {_format_rates(baseline_rates)} before" if baseline_rates else ""
    return (
        f"{_format_rates(rates)} for {strategy.minutes} minutes{comparison}, "
        f"among {students:.0f} students. "
        f"Score {score:.2f}; the threshold is {strategy.threshold:g}."
    )
