"""The headline and the caveats claim nothing about time or behaviours that were not seen."""

import pytest

from classpulse.analytics.intervals import merge_intervals
from classpulse.analytics.reporting.summary import build_headline, format_label, list_caveats
from classpulse.analytics.stages import merge_by_stage
from classpulse.schemas.api.lessons import LessonDetail
from tests.analytics.builders import TEACHING
from tests.analytics.scripts import count_intervals, make_lesson


def describe_lesson(scripts, end):
    intervals = count_intervals(make_lesson(scripts))
    whole, stages = merge_intervals(intervals), merge_by_stage(intervals)
    lesson = LessonDetail(room="room", start=0, end=end, whole=whole, stages=stages, suggestions=[])
    return build_headline(lesson, intervals, TEACHING), list_caveats(lesson, intervals, TEACHING)


@pytest.mark.parametrize(
    ("scripts", "end", "expected"),
    [
        (["." * 29] * 5, 29, "Nothing stood out"),
        (["." * 29] * 5, 100, "Only 29% of this lesson was seen"),
        ([" " * 29], 100, "Only 29% of this lesson was seen"),
        (["." * 30] * 5, 50, "No lasting change was seen in the 60% of this lesson"),
        (["x" * 30] * 5, 30, "There is no figure for using phone."),
        (["x" * 30] * 9 + ["z" * 30], 30, "Heads on desks took 10% of student time."),
        (["x" * 30] * 6 + ["." * 30] * 3 + ["p" * 30], 30, "Phones and heads on desks took 25%"),
    ],
)
def test_headline_states_what_was_seen(scripts, end, expected):
    assert expected in describe_lesson(scripts, end)[0]


def test_fully_covered_lesson_has_no_caveats():
    assert describe_lesson(["." * 29] * 5, 29.4)[1] == []


def test_labels_name_postures_and_image_regions():
    labels = [*map(format_label, ["listening", "near_right", "raising_hand"])]
    assert labels == ["Sitting with head up", "Bottom right", "Raising hand"]
