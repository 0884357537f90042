"""The HTML report."""

import re

from classpulse.analytics.reporting.assets import load_report_assets
from classpulse.analytics.reporting.report import render_report
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.api.lessons import Lesson, Mark
from classpulse.schemas.teaching import load_teaching
from tests.analytics.builders import (
    TEACHING,
    make_lesson_plan,
    make_partly_covered_intervals,
    make_staged_intervals,
)
from tests.analytics.scripts import (
    count_intervals,
    make_lesson,
)


def remove_assets(page):
    assets = load_report_assets()
    return page.replace(f"<script>{assets.script}</script>", "").replace(assets.style, "")


def render_test_report(intervals, title):
    lesson = Lesson(room="r", title=title, start=0, end=90, marks=[Mark(stage=title, start=0)])
    return remove_assets(render_report(lesson, intervals, load_teaching(None)))


def test_report_has_the_headline_and_sections_in_order():
    starts = {"explanation": 0, "group_performance": 600}
    intervals = make_staged_intervals(
        (5, {"hands": 6}), (5, {"hands": 6, "asleep": 12}), (3, {}), **starts
    )
    intervals[0].hand_map = {"far_left": 6}
    intervals[2] = Interval(room="room", start=60, end=90, coverage=0)
    page = remove_assets(render_report(make_lesson_plan(780, **starts), intervals, TEACHING))
    parts = (
        "head down than before, from 5:00",
        "Over time",
        "by stage",
        "not measured</span>",
        "Where hands went up",
        "30% of student time with a phone or asleep",
        "0:30 of 13:00 was not analysed",
    )
    offsets = [page.index(part) for part in parts]
    assert offsets == sorted(offsets)
    assert 'Explanation <span class="aside">0:00\N{EN DASH}10:00</span>' in page
    assert not re.search(r"<[^>]* (src|href)=", page)


def test_report_escapes_names_and_lists_caveats():
    page = render_test_report(make_partly_covered_intervals(), "<script>三年级")
    assert "<script>" not in page and "&lt;script&gt;三年级" in page
    for expected_text in (
        "33.3%",
        "0:30 of 1:30 was not analysed",
        "Using phone could not be read",
    ):
        assert expected_text in page
    assert "simulated" not in page


def test_report_marks_a_simulated_room_and_renders_without_intervals():
    assert "is simulated" in render_test_report(
        count_intervals(make_lesson(["."], flags=["simulated"])), "demo"
    )
    assert "Nothing could be analysed" in render_test_report([], "none")
