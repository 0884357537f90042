"""Interval fields, withholding and camera selection."""

import pytest

from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.pipeline.views import View
from tests.analytics.scripts import (
    count_intervals,
    count_total,
    make_aggregator,
    make_interval,
    make_lesson,
)


def interleave_messages(*cameras):
    return sorted((m for camera in cameras for m in camera), key=lambda m: m.span.start)


def test_interval_fields_match_a_known_case():
    (interval,) = count_intervals(
        make_lesson(["z" * 30, "..hh....hh" + "." * 20, "..h" + "." * 27] + ["." * 30] * 37)
    )
    assert (interval.start, interval.end, interval.coverage, interval.students) == (0, 30, 1, 40)
    assert interval.instances == {"raising_hand": 3, "using_phone": 0, "sleeping": 1, "standing": 0}
    assert (interval.peak["raising_hand"], interval.seconds["raising_hand"]) == (2, 5)
    assert interval.time_share["sleeping"] == 0.025
    assert interval.proportions["raising_hand"] == interval.profile.pa == 0.75
    assert (interval.profile.ma, interval.profile.ot, interval.flags) == (0, 0.25, [])


def test_missing_messages_give_zero_coverage_not_zero_students():
    empty, uncovered, half = count_intervals(
        make_lesson([" " * 30]) + make_lesson(["." * 15], start=75)
    )
    assert (empty.coverage, empty.students, empty.proportions) == (1, 0, None)
    assert (uncovered.coverage, uncovered.students, uncovered.instances) == (0, None, None)
    assert (half.coverage, half.students) == (0.5, 1)


def test_behavior_metrics_are_withheld_below_min_students():
    (interval,) = count_intervals(make_lesson(["z" * 30] * 4), withhold=True)
    assert (interval.students, interval.flags) == (4, ["withheld"])
    assert "sleeping" not in interval.model_dump_json() and interval.profile is None
    assert count_intervals(make_lesson(["z" * 30] * 5), withhold=True)[0].instances["sleeping"] == 5


def test_unreadable_phone_scores_are_counted_and_flagged():
    whole = count_total(make_lesson(["x" * 30, "." * 30]))
    assert (whole.unreadable_seconds["using_phone"], whole.flags) == (
        30,
        ["unreadable:using_phone"],
    )


def test_cameras_of_one_area_count_once_and_areas_are_summed():
    front, back = make_lesson(["z" * 30] * 3), make_lesson(["z" * 30] * 5, camera="back")
    annex = make_lesson(["z" * 30] * 2, camera="annex", view=View(area="annex"))
    assert count_total(interleave_messages(front, back)).instances["sleeping"] == 5
    assert count_total(interleave_messages(front, back, annex)).students == 7


def test_active_camera_changes_only_above_the_switch_ratio():
    front = make_lesson(["." * 90] * 10)
    back = make_lesson(
        ["." * 90] * 9 + [" " * 30 + "." * 60] * 2 + [" " * 60 + "." * 30] * 4, camera="back"
    )
    assert [
        interval.students for interval in count_intervals(interleave_messages(front, back))
    ] == [10, 10, 15]


def test_share_is_of_the_readable_time():
    whole = count_total(make_lesson(["p" * 30, *["." * 30] * 3, *["x" * 30] * 6]))
    assert whole.time_share["using_phone"] == 0.25


def test_mostly_unreadable_behavior_is_null_in_intervals_and_snapshots():
    messages, aggregator = make_lesson(["h" * 30, *["x" * 30] * 9]), make_aggregator()
    aggregator.add_message(messages[0])
    assert aggregator.get_snapshot().counts["using_phone"] is None
    whole = count_total(messages)
    for metric in (whole.time_share, whole.instances, whole.seconds, whole.proportions):
        assert metric["using_phone"] is None
    assert (whole.time_share["raising_hand"], whole.profile.ot) == (0.1, None)


@pytest.mark.parametrize(("unreadable_seconds", "expected_share"), [(600, 0.2), (1050, None)])
def test_stored_shares_are_recomputed_from_the_readable_time(unreadable_seconds, expected_share):
    stored = make_interval(0, phones=4)
    stored.unreadable_seconds["using_phone"] = unreadable_seconds
    assert stored.time_share["using_phone"] == 0.1
    loaded = Interval.model_validate_json(stored.model_dump_json())
    assert (loaded.time_share["using_phone"], loaded.seconds["using_phone"]) == (
        expected_share,
        120,
    )


@pytest.mark.parametrize("flag", ["image_dark", "image_frozen"])
def test_unusable_image_is_not_covered(flag):
    aggregator = make_aggregator()
    messages = make_lesson(["." * 15] * 6) + make_lesson(["z" * 45] * 3, start=15, flags=[flag])
    half, uncovered = count_intervals(messages)
    assert (half.coverage, half.students, half.instances["sleeping"]) == (0.5, 6, 0)
    assert (uncovered.coverage, uncovered.students) == (0, None)
    assert half.flags == uncovered.flags == [flag]
    aggregator.add_message(messages[-1])
    assert aggregator.get_snapshot() is None


def test_unreadable_view_has_no_behavior_metrics():
    whole = count_total(make_lesson(["h" * 30] * 7, flags=["unreadable_view"]))
    assert (whole.coverage, whole.students, whole.proportions) == (1, 7, None)
    assert {*whole.time_share.values(), *whole.instances.values()} == {None}


def test_seconds_below_min_students_are_withheld_although_the_mean_is_above():
    scripts = ["." * 12 + "z" * 12 + " " * 6, *["." * 10] * 19]
    (interval,) = count_intervals(make_lesson(scripts), withhold=True)
    assert interval.students > 5
    assert (interval.withheld_seconds, interval.flags) == (14, ["withheld"])
    assert (interval.seconds["sleeping"], interval.instances["sleeping"]) == (0, 0)
    assert not [name for name in interval.timeline if "sleeping" in name]


def test_instance_starts_once_across_withheld_seconds():
    whole = count_total(make_lesson(["z" * 90, *["." * 90] * 3, "..  " * 22]), withhold=True)
    assert (whole.instances["sleeping"], whole.seconds["sleeping"]) == (1, 44)


def test_dead_area_is_flagged_until_its_camera_is_removed():
    aggregator, annex = (
        make_aggregator(),
        make_lesson(["."], camera="annex", view=View(area="annex")),
    )
    count_intervals(annex + make_lesson(["." * 30]), aggregator)
    last = count_intervals(make_lesson(["." * 30], start=7200), aggregator)[-1]
    assert (last.coverage, last.flags) == (0.5, ["area_missing"])
    aggregator.configure_cameras({"front"}, {"main"})
    last = count_intervals(make_lesson(["." * 30], start=7230), aggregator)[-1]
    assert (last.coverage, last.flags) == (1, [])


def test_camera_that_lags_by_minutes_is_counted():
    front = make_lesson(["." * 150] * 3)
    annex = make_lesson(["z" * 150] * 2, camera="annex", view=View(area="annex"))
    whole = count_total([annex[0], *front, *annex[1:]])
    assert (whole.coverage, whole.students, whole.seconds["sleeping"]) == (1, 5, 300)
