"""Test data shared by the tests of intervals, stages, suggestions and reports."""

from hypothesis import strategies as st

from classpulse.analytics.stages import apply_stages
from classpulse.schemas.api.lessons import Lesson, Mark
from classpulse.schemas.teaching import load_teaching
from tests.analytics.scripts import (
    count_intervals,
    make_interval,
    make_lesson,
)

TEACHING = load_teaching(None)
segments = st.lists(
    st.tuples(st.sampled_from("hpzS..?~x "), st.integers(1, 12)), min_size=1, max_size=9
)
script_lists = st.lists(
    segments.map(lambda runs: "".join(code * length for code, length in runs)),
    min_size=1,
    max_size=4,
)


def make_lesson_plan(end, **starts):
    marks = [Mark(stage=stage, start=start) for stage, start in starts.items()]
    return Lesson(room="room", start=0, end=end, marks=marks)


def apply_stage_marks(intervals, **starts):
    return list(apply_stages(intervals, [make_lesson_plan(intervals[-1].end, **starts)], TEACHING))


def make_staged_intervals(*segments, **starts):
    """Each segment is (minutes, keyword arguments of `make_interval`)."""
    arguments = [keywords for length, keywords in segments for _ in range(2 * length)]
    return apply_stage_marks(
        [make_interval(30 * n, **item) for n, item in enumerate(arguments)], **starts
    )


def make_partly_covered_intervals():
    return count_intervals(make_lesson(["z" * 30, "x" * 30]) + make_lesson(["." * 30], start=60))
