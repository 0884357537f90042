"""Corrected shares, precision and recall from a stratified sample, with 95% intervals.

The estimator is the stratified Hajek estimator. Its interval extends Jeffreys' to strata: the
limits are quantiles of the estimate under each stratum's Dirichlet posterior. As in Clopper and
Pearson's interval, each limit uses only the pseudo-counts that move it outwards. Unlike a normal
interval, it therefore allows for missed cases in a stratum whose sample shows none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import beta

from classpulse.review.sampling import Design, get_counted_mask, get_stratum_behaviors

NOT_A_STUDENT, CANNOT_TELL, UNANSWERED = -1, -2, -3
"""Answer codes. A behaviour or `other` is its index in the labels."""

_DRAW_COUNT = 4000
_PRIOR_COUNT = 0.5
"""Jeffreys' pseudo-count for each cell of the confusion matrix, spread over its strata by size."""
_QUANTILES = (0.025, 0.975)
_POSITIVE, _NEGATIVE, _NON_STUDENT = range(3)
_TINY = 1e-12


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class AnsweredDesign:
    design: Design
    answers: np.ndarray
    """(Q,) answer codes."""
    probabilities: np.ndarray
    """(Q,) inclusion probabilities. They are 0 in a lesson that the review has not reached."""


@dataclass(frozen=True)
class BehaviorEstimate:
    raw_share: float
    share: Estimate
    precision: Estimate | None
    """None if no answer is on a second that was counted as the behaviour."""
    recall: Estimate | None
    """None if no answer names the behaviour."""
    answer_count: int
    share_draws: np.ndarray
    """See `_summarize_draws`."""


def attach_answers(
    designs: Sequence[Design], answers: Sequence[np.ndarray]
) -> list[AnsweredDesign]:
    """Derive inclusion probabilities. The lessons' queues are answered merged, in key order."""
    pairs = list(zip(designs, answers, strict=True))
    last_key = max(design.keys[codes != UNANSWERED].max(initial=0) for design, codes in pairs)
    answered_designs = []
    for design, codes in pairs:
        # A lesson that was added during the review lags behind the others until it catches up.
        threshold = design.keys[codes == UNANSWERED].min(initial=last_key)
        is_reached = threshold == last_key or (codes != UNANSWERED).any()
        probabilities = design.compute_inclusion_probabilities(threshold * is_reached)
        answered_designs.append(AnsweredDesign(design, codes, probabilities))
    return answered_designs


def estimate_behavior(
    lessons: Sequence[AnsweredDesign], behavior: int, seed: int = 0
) -> BehaviorEstimate | None:
    """Estimate over `lessons` together. Return None if `behavior` is readable in none of them."""
    reached = [lesson for lesson in lessons if lesson.probabilities.any()]
    unreached = [lesson for lesson in lessons if not lesson.probabilities.any()]
    tables = [_tabulate_strata(pool, behavior) for pool in (reached, unreached) if pool]
    seconds, is_counted, counts, sampled_fractions, answer_counts = map(
        np.concatenate, zip(*tables, strict=True)
    )
    if not len(seconds):
        return None

    # A stratum without answers is taken as counted, at the precision that was seen, if any.
    default_counts = np.eye(3)[np.where(is_counted, _POSITIVE, _NEGATIVE)]
    if counts[is_counted].any():
        default_counts[is_counted] = counts[is_counted].sum(axis=0)
    rates = _normalize_rows(np.where(counts.any(axis=1, keepdims=True), counts, default_counts))
    side_seconds = np.where(is_counted, seconds[is_counted].sum(), seconds[~is_counted].sum())
    random = np.random.default_rng([seed, behavior])
    observed = random.gamma(counts, size=(_DRAW_COUNT, *counts.shape))
    prior = random.gamma(_PRIOR_COUNT * seconds / side_seconds, size=observed.shape[:2]) + _TINY
    shrinkage = np.sqrt(1 - sampled_fractions)[:, None]  # the finite population correction

    def draw_seconds(outcome: int) -> np.ndarray:
        """Return (1 + draws, strata, 3): the point estimate, then draws with `outcome`'s prior."""
        draws = _normalize_rows(observed + prior[..., None] * np.eye(3)[outcome])
        return np.concatenate([rates[None], rates + shrinkage * (draws - rates)]) * seconds[:, None]

    cells = np.stack([draw_seconds(_NEGATIVE), draw_seconds(_POSITIVE)])
    detected = cells[:, :, is_counted, _POSITIVE].sum(axis=2)
    missed = cells[:, :, ~is_counted, _POSITIVE].sum(axis=2)
    shares = (detected + missed) / np.maximum(cells[..., :_NON_STUDENT].sum(axis=(2, 3)), _TINY)
    recalls = (detected + np.array([[0], [_TINY]])) / (detected + missed[::-1] + _TINY)
    counted_seconds = seconds[is_counted].sum()
    return BehaviorEstimate(
        raw_share=float(counted_seconds / seconds.sum()),
        share=_summarize_draws(shares),
        precision=_summarize_draws(detected / counted_seconds)
        if counts[is_counted].any()
        else None,
        recall=_summarize_draws(recalls) if counts[:, _POSITIVE].any() else None,
        answer_count=int(answer_counts.sum()),
        share_draws=shares.astype(np.float32),
    )


def estimate_difference(first: BehaviorEstimate, second: BehaviorEstimate) -> Estimate:
    """Return `first` minus `second`, which are of disjoint lessons and have different seeds."""
    return _summarize_draws(first.share_draws - second.share_draws[::-1])


def _normalize_rows(values: np.ndarray) -> np.ndarray:
    return values / values.sum(axis=-1, keepdims=True)


def _summarize_draws(draws: np.ndarray) -> Estimate:
    """`draws` is (2, 1 + draws), for the lower and the upper limit. Column 0 is the estimate."""
    value = draws[0, 0]
    low, high = (np.quantile(row[1:], q) for row, q in zip(draws, _QUANTILES, strict=True))
    return Estimate(*(round(float(x), 6) for x in (value, min(low, value), max(high, value))))


def _tabulate_strata(lessons: Sequence[AnsweredDesign], behavior: int) -> tuple[np.ndarray, ...]:
    """Pool the lessons' strata, and describe those in which `behavior` is readable.

    Return their seconds, whether they count as `behavior`, their (strata, 3) outcome counts scaled
    to Kish's effective sample size, the fraction of each that was sampled, and their answer counts.
    """
    all_seconds = np.sum([lesson.design.seconds for lesson in lessons], axis=0)
    seconds, stratum_count = all_seconds[:, behavior], len(all_seconds)
    weight_sums = np.zeros((stratum_count, 3))
    square_sums, sampled_seconds, answer_counts = np.zeros((3, stratum_count))
    for lesson in lessons:
        design = lesson.design
        rows = np.flatnonzero((lesson.answers >= NOT_A_STUDENT) & design.readable[:, behavior])
        strata, answers = design.strata[rows], lesson.answers[rows]
        weights = design.durations[rows] / lesson.probabilities[rows]
        outcomes = np.select(
            [answers == behavior, answers == NOT_A_STUDENT], [_POSITIVE, _NON_STUDENT], _NEGATIVE
        )
        np.add.at(weight_sums, (strata, outcomes), weights)
        np.add.at(square_sums, strata, weights**2)
        np.add.at(sampled_seconds, strata, design.durations[rows])
        np.add.at(answer_counts, strata, 1)
    counts = weight_sums * (weight_sums.sum(axis=1) / np.maximum(square_sums, _TINY))[:, None]
    is_counted = get_counted_mask(all_seconds.shape[1])[:, behavior]
    # Other behaviours' strata say little about this one: collapse those that have no answer.
    is_unrelated = get_stratum_behaviors(all_seconds.shape[1]) != behavior
    if (is_unrelated & (answer_counts > 0)).any():
        is_empty = is_unrelated & (answer_counts == 0)
        seconds[np.argmax(answer_counts * is_unrelated)] += seconds[is_empty].sum()
        seconds[is_empty] = 0
    fractions = np.minimum(sampled_seconds / np.maximum(seconds, _TINY), 1)
    return tuple(
        column[seconds > 0] for column in (seconds, is_counted, counts, fractions, answer_counts)
    )


def estimate_untracked_share(
    tracked_counts: Sequence[int], untracked_counts: Sequence[int]
) -> Estimate | None:
    """Return the share of visible students without a track, from counts per sampled frame.

    The interval is Jeffreys' at the effective sample size of the frames as clusters, as in Korn
    and Graubard's method. One frame's students are the smallest size, and all frames' the largest.
    """
    untracked = np.array(untracked_counts, float)
    totals = untracked + tracked_counts
    if not totals.sum():
        return None
    share, frame_count = untracked.sum() / totals.sum(), len(totals)
    size = totals.mean()
    if frame_count > 1 and (residual := ((untracked - share * totals) ** 2).sum()) > _TINY:
        variance = residual * frame_count / (frame_count - 1) / totals.sum() ** 2
        size = np.clip(share * (1 - share) / variance, size, totals.sum())
    low, high = beta.ppf(_QUANTILES, share * size + _PRIOR_COUNT, (1 - share) * size + _PRIOR_COUNT)
    return Estimate(float(share), float(min(low, share)), float(max(high, share)))
