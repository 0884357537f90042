"""Raised hands per region."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from classpulse.analytics.counting.hand_map import UNLOCATED, assign_regions
from tests.analytics.scripts import (
    count_total,
    make_lesson,
)


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), max_size=45))
def test_each_region_has_at_least_three_students(centers):
    boxes = np.tile(np.array(centers).reshape(-1, 2), 2)
    regions = Counter(assign_regions(boxes))
    assert regions.pop(UNLOCATED, 0) == (len(boxes) if len(boxes) < 6 else 0)
    assert sum(regions.values()) == (len(boxes) if len(boxes) >= 6 else 0)
    assert min(regions.values(), default=3) >= 3


def test_each_hand_is_mapped_once():
    assert count_total(make_lesson(["hhh....." * 5, *["." * 40] * 18, "h" * 40])).hand_map == {
        "far_left": 5,
        "near_right": 1,
    }


def test_hands_that_stay_up_across_scene_cuts_are_mapped_once():
    scripts = ["h" * 4] * 2 + ["." * 4] * 4
    messages = [m for n in range(3) for m in make_lesson(scripts, start=4 * n, scene=n)]
    whole = count_total(messages)
    assert (whole.started["raising_hand"], whole.hand_map) == (2, {"left": 2})


def test_hands_in_a_small_class_have_no_region():
    assert count_total(make_lesson(["hh....hh", "." * 8])).hand_map == {UNLOCATED: 2}
