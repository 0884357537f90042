"""Agreement between a run and a coding."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from classpulse.review.agreement import LessonSpans, compute_agreement


def test_kappa_bias_and_differences_match_a_known_case():
    result = compute_agreement(
        [LessonSpans("a", [(0, 50)], [(0, 20, 1), (10, 15, 1)], [(10, 25, 1), (42, 42, 1)])], 5
    )
    assert (result.bins, result.run_seconds, result.coded_seconds, result.bias) == (10, 25, 15, 0)
    assert result.kappa == pytest.approx((0.6 - 0.52) / 0.48, abs=1e-3)
    assert [(item.start, item.end, item.only_in) for item in result.differences] == [
        (0, 10, "run"),
        (20, 25, "coding"),
        (40, 45, "coding"),
    ]


def test_unmeasured_time_is_not_compared():
    result = compute_agreement(
        [LessonSpans("a", [(0, 10), (30, 40)], [(0, 5, 1)], [(0, 5, 1), (12, 28, 1)])], 5
    )
    assert (result.kappa, result.coded_seconds, result.differences) == (1, 5, [])
    assert compute_agreement([LessonSpans("a", [(0, 10)], [], [])], 5).kappa is None


def test_kappa_is_zero_if_only_one_side_has_the_behavior_throughout():
    result = compute_agreement([LessonSpans("a", [(0, 10)], [(0, 10, 1)], [])], 5)
    assert (result.kappa, result.bias) == (0, 1)


def test_one_hand_against_twelve_has_a_recall_of_one_twelfth():
    result = compute_agreement([LessonSpans("a", [(0, 20)], [(0, 10, 1)], [(0, 10, 12)])], 5)
    assert (result.kappa, result.precision, result.recall) == (1, 1, round(1 / 12, 4))
    assert result.concordance == round(2 * 3 / (0.25 + 36 + 5.5**2), 4)
    assert result.precision_interval == (0.2065, 1)  # Wilson's interval for 1 of 1
    (difference,) = result.count_differences
    assert (difference.end, difference.run_count, difference.coded_count) == (10, 1, 12)


@pytest.mark.parametrize("seed", range(5))
def test_counts_seconds_and_kappa_match_a_computation_per_second(seed):
    random = np.random.default_rng(seed)
    sides = [
        [(s, s + d, n) for s, d, n in random.integers((0, 1, 1), (200, 12, 4), (12, 3)).tolist()]
        for _ in range(2)
    ]
    result = compute_agreement([LessonSpans("a", [(10, 90), (100, 200)], *sides)], 5)
    times = [*range(10, 90), *range(100, 200)]
    levels = np.array(
        [[sum(n for s, e, n in side if s <= t < e) for t in times] for side in sides]
    ).reshape(2, -1, 5)
    run, coded = levels.max(axis=2)
    assert [result.run_seconds, result.coded_seconds] == levels.sum(axis=(1, 2)).tolist()
    assert (result.run_count, result.coded_count) == (run.sum(), coded.sum())
    assert result.matched_count == np.minimum(run, coded).sum()
    assert result.kappa == pytest.approx(cohen_kappa_score(run > 0, coded > 0), abs=1e-4)


def test_recall_interval_covers_the_true_value_if_whole_episodes_are_missed():
    random, covered_count = np.random.default_rng(0), 0
    for _ in range(200):
        coded = [(100 * i, 100 * i + random.integers(1, 90), 1) for i in range(20)]
        run = [event for event in coded if random.random() < 0.7]
        result = compute_agreement([LessonSpans("a", [(0, 2000)], run, coded)], 5)
        covered_count += result.recall_interval[0] <= 0.7 <= result.recall_interval[1]
    assert covered_count >= 184
