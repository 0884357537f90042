"""The sample and the estimator, on simulated scores."""

import numpy as np
import pytest

from classpulse.review import estimation
from classpulse.review.estimation import attach_answers, estimate_behavior, estimate_untracked_share
from classpulse.review.sampling import assign_strata, draw_design
from tests.review.populations import simulate_scores


def draw_sample(scores, seed):
    strata = assign_strata(scores.counted, scores.margins, scores.readable)
    return draw_design(strata, np.ones(len(strata)), scores.readable, seed)


def answer_designs(designs, truths, count):
    threshold = np.sort(np.concatenate([design.keys for design in designs]))[count - 1]
    answers = [
        np.where(design.keys <= threshold, truth[design.rows], estimation.UNANSWERED)
        for design, truth in zip(designs, truths, strict=True)
    ]
    return attach_answers(designs, answers)


def test_rows_are_included_with_their_stated_probability():
    scores, _ = simulate_scores(0, seconds=30)
    designs = [draw_sample(scores, seed) for seed in range(300)]
    frequencies = np.bincount(np.concatenate([one.rows[one.keys <= 40] for one in designs])) / 300
    expected = designs[0].compute_inclusion_probabilities(40)
    assert frequencies[designs[0].rows] == pytest.approx(expected, abs=0.1)
    assert frequencies.sum() == pytest.approx(expected.sum(), rel=0.02)


@pytest.mark.parametrize(("separation", "lesson_count"), [(1.5, 1), (4, 1), (3, 12)])
def test_intervals_cover_common_and_rare_behaviors(separation, lesson_count, monkeypatch):
    monkeypatch.setattr(estimation, "_DRAW_COUNT", 300)
    lessons = [
        simulate_scores(seed, 600 // lesson_count, separation=separation)
        for seed in range(lesson_count)
    ]
    truths = [truth for _, truth in lessons]
    strata = [assign_strata(one.counted, one.margins, one.readable) for one, _ in lessons]
    shares = {column: (np.concatenate(truths) == column).mean() for column in (0, 3)}
    estimates = {column: [] for column in shares}
    for seed in range(50):
        designs = [
            draw_design(rows, np.ones(len(rows)), lessons[index][0].readable, 100 * seed + index)
            for index, rows in enumerate(strata)
        ]
        answered = answer_designs(designs, truths, 300)
        for column in shares:
            estimates[column].append(estimate_behavior(answered, column).share)
    for column, share in shares.items():
        values, lows, highs = np.transpose(estimates[column])
        assert ((lows <= share) & (share <= highs)).mean() >= 0.9
        assert values.mean() == pytest.approx(share, abs=4 * values.std() / 50**0.5 + 5e-4)


def test_a_census_is_exact_without_non_students_and_unreadable_seconds():
    scores, truths = simulate_scores(1, seconds=20)
    truths[::7] = estimation.NOT_A_STUDENT
    scores.readable[(np.arange(200) < 50) & (scores.counted != 0), 0] = False
    estimate = estimate_behavior(answer_designs([draw_sample(scores, 0)], [truths], 200), 0)
    truths, counted = truths[scores.readable[:, 0]], scores.counted[scores.readable[:, 0]]
    assert estimate.raw_share == pytest.approx((counted == 0).mean())
    for actual, expected in (
        (estimate.share, (truths[truths >= 0] == 0).mean()),
        (estimate.precision, (truths[counted == 0] == 0).mean()),
        (estimate.recall, (counted[truths == 0] == 0).mean()),
    ):
        assert actual == pytest.approx([expected] * 3, abs=1e-5)


def test_a_behavior_that_was_never_seen_has_a_positive_upper_limit():
    scores, truths = simulate_scores(2, shares=(0.1, 0.05, 0.01, 0))
    estimate = estimate_behavior(answer_designs([draw_sample(scores, 0)], [truths], 300), 3)
    assert estimate.share.low == estimate.share.value == 0 < estimate.share.high < 0.03
    assert estimate.recall is None


def test_repeated_frames_of_one_class_do_not_narrow_the_untracked_share():
    assert estimate_untracked_share([], []) is None
    assert estimate_untracked_share([27] * 6, [3] * 6) == estimate_untracked_share([27], [3])
    assert estimate_untracked_share([27], [3]).value == pytest.approx(0.1)
