"""Merging of intervals."""

import pytest
from hypothesis import given

from classpulse.analytics.intervals import coarsen_intervals
from tests.analytics.builders import (
    script_lists,
)
from tests.analytics.scripts import (
    count_intervals,
    make_lesson,
)


@given(script_lists)
def test_merged_short_intervals_equal_long_intervals(people):
    messages = make_lesson(people)
    merged = coarsen_intervals(count_intervals(messages, interval_seconds=10), 30)
    for coarsened, direct in zip(merged, count_intervals(messages), strict=True):
        for field in ("instances", "started", "seconds", "peak", "student_seconds"):
            assert getattr(coarsened, field) == getattr(direct, field)
        if direct.time_share and not any(direct.unreadable_seconds.values()):
            assert sum(direct.time_share.values()) == pytest.approx(1)
