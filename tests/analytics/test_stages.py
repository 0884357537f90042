"""Lesson stages applied to intervals."""

from copy import deepcopy

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from classpulse.analytics.intervals import coarsen_intervals, merge_intervals
from classpulse.analytics.stages import apply_stages, find_measured_spans, merge_by_stage
from classpulse.schemas.api.lessons import Lesson, Mark
from tests.analytics.builders import (
    TEACHING,
    apply_stage_marks,
    make_staged_intervals,
)
from tests.analytics.scripts import (
    count_intervals,
    make_interval,
    make_lesson,
)


def test_unmeasured_behaviors_are_null_and_excluded_from_totals():
    scripts = ["." * 30 + "z" * 60, "." * 30 + "h" * 30 + "." * 30, "." * 20 + "S" * 70, "." * 90]
    first, playing, last = apply_stage_marks(
        count_intervals(make_lesson(scripts)), group_performance=30, explanation=60
    )
    assert (first.stage, playing.stage) == (None, "group_performance")
    for metrics in (playing.time_share, playing.instances, playing.peak):
        assert [metrics[name] for name in ("raising_hand", "using_phone", "sleeping")] == [None] * 3
    assert playing.time_share["standing"] == pytest.approx(0.25, abs=0.01)
    assert playing.participation is None
    whole = merge_intervals([first, playing, last])
    assert (whole.instances["sleeping"], whole.instances["raising_hand"]) == (1, 0)
    assert whole.time_share["sleeping"] == pytest.approx(
        30 / (first.reported_seconds + last.reported_seconds)
    )


def count_stored_intervals():
    """105 s with one sleeper throughout, and one hand from 40 s to 50 s, among four students."""
    return count_intervals(
        make_lesson(["z" * 105, "." * 40 + "h" * 10 + "." * 55, *["." * 105] * 2])
    )


STORED = count_stored_intervals()


def test_stage_masks_only_its_own_seconds():
    intervals = apply_stage_marks(
        count_stored_intervals(), explanation=0, group_performance=29, demonstration=31.5
    )
    whole, stages = merge_intervals(intervals), merge_by_stage(intervals)
    assert (whole.unmeasured_seconds["sleeping"], whole.seconds["sleeping"]) == (8, 103)
    assert whole.seconds["raising_hand"] == 10
    assert {stage: item.student_seconds / 4 for stage, item in stages.items()} == {
        "explanation": 29,
        "group_performance": 2,
        "demonstration": 74,
    }
    assert [(item.start, item.stage) for item in intervals[:2]] == [
        (0, "explanation"),
        (30, "demonstration"),
    ]
    assert find_measured_spans(intervals, "sleeping") == [(0, 29), (31, 105)]
    assert all("timeline" not in interval.model_dump_json() for interval in intervals)


@given(st.integers(0, 209), st.integers(2, 210))
@example(1, 2)
def test_clipped_range_holds_exactly_its_seconds(start_halves, length_halves):
    start, end = start_halves / 2, min(105, (start_halves + length_halves) / 2)
    seconds = [second for second in range(105) if start <= second + 0.5 < end]
    whole = merge_intervals(list(apply_stages(deepcopy(STORED), [], TEACHING, start, end)))
    assert (whole.start, whole.end, whole.coverage) == (seconds[0], seconds[-1] + 1, 1)
    assert (whole.seconds["sleeping"], whole.instances["sleeping"]) == (len(seconds), 1)
    assert whole.seconds["raising_hand"] == len({*seconds} & {*range(40, 50)})


def test_stage_masks_all_of_an_interval_that_has_no_timeline():
    (interval,) = apply_stage_marks(
        [make_interval(0, hands=1)], explanation=0, group_performance=25
    )
    assert (interval.stage, interval.instances["raising_hand"]) == ("explanation", None)


@settings(max_examples=20)
@given(st.lists(st.sampled_from(list(TEACHING.stages)), min_size=8, max_size=8), st.integers(1, 4))
def test_steps_and_stages_sum_to_the_lesson_total(stages, multiple):
    marks = [Mark(stage=stage, start=30 * n) for n, stage in enumerate(stages)]
    unstaged = [make_interval(30 * n, hands=n, asleep=n % 3) for n in range(8)]
    intervals = list(
        apply_stages(unstaged, [Lesson(room="room", start=0, end=240, marks=marks)], TEACHING)
    )
    whole, steps = (
        merge_intervals(intervals),
        merge_intervals(coarsen_intervals(intervals, 30 * multiple)),
    )
    assert (steps.started, steps.time_share) == (whole.started, pytest.approx(whole.time_share))
    hands = sum(item.started["raising_hand"] or 0 for item in merge_by_stage(intervals).values())
    assert hands == (whole.started["raising_hand"] or 0)


def test_participation_is_scaled_by_the_stage_weight():
    explanation, listening = make_staged_intervals((1, {"hands": 8}), explanation=0, listening=30)
    assert explanation.participation == 2 * listening.participation == pytest.approx((8 + 2.4) / 20)
