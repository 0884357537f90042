"""The teacher role."""

import pytest

from classpulse.schemas.pipeline.views import View
from tests.analytics.scripts import (
    count_intervals,
    count_total,
    get_walking_box,
    make_aggregator,
    make_lesson,
    make_seat_box,
)


def test_roaming_teacher_is_excluded_but_a_student_standing_at_a_seat_is_not():
    students = ["." * 20 + "S" * 100] + ["." * 120] * 4
    last = count_intervals(make_lesson([*students, "S" * 120], get_box=get_walking_box))[-1]
    assert (last.students, last.teacher_seconds, last.seconds["standing"]) == (5, 30, 30)


def test_teacher_role_survives_a_lost_track_and_the_class_standing():
    people = ["." * 60 + "S" * 60] * 5 + ["S" * 70 + " " * 6 + "S" * 44]
    get_track_id = lambda seat, second: 99 if seat == 5 and second > 72 else None  # noqa: E731
    last = count_intervals(make_lesson(people, get_box=get_walking_box, get_track_id=get_track_id))[
        -1
    ]
    assert (last.students, last.teacher_seconds, last.peak["standing"]) == (5, 30, 5)


def test_teacher_behind_a_lectern_is_excluded():
    assert count_intervals(make_lesson(["." * 90] * 5 + ["S" * 90]))[-1].seconds["standing"] == 0


def test_class_that_stands_throughout_has_no_teacher():
    whole = count_total(make_lesson(["S" * 120] * 12))
    assert (whole.teacher_seconds, whole.instances["standing"]) == (0, 12)


def test_teacher_zone_assigns_the_role_and_ignore_zone_drops_a_track():
    def make_zone(seat):
        left, top, right, bottom = (
            v / s for v, s in zip(make_seat_box(seat), (1280, 720) * 2, strict=True)
        )
        return [(left, top), (right, top), (right, bottom), (left, bottom)]

    view = View(teacher_zone=make_zone(0), ignore_zones=[make_zone(1)])
    predictions = make_aggregator().add_message(make_lesson(["h", "h", "h"], view=view)[0])
    assert [(v.track, v.role) for v in predictions] == [(1, "teacher"), (3, "student")]
    whole = count_total(make_lesson(["h" * 10] * 3, view=view))
    assert (whole.students, whole.teacher_seconds, whole.instances["raising_hand"]) == (1, 10, 1)


@pytest.mark.parametrize("interval_seconds", [2, 30])
@pytest.mark.parametrize(
    "script", ["S" * 90, " " * 20 + "S" * 70, ".S..SS.." + "S" * 82], ids=["start", "late", "noisy"]
)
def test_lone_teacher_is_never_a_student(script, interval_seconds):
    whole = count_total(
        make_lesson([script], get_box=lambda *_: make_seat_box(0, True)),
        interval_seconds=interval_seconds,
    )
    assert (whole.students, whole.instances["standing"]) == (0, 0)
    assert whole.teacher_seconds == len(script.strip())


def test_teacher_time_on_a_track_lost_before_recognition_is_excluded():
    whole = count_total(make_lesson(["S" * 20, " " * 23 + "S" * 67, *["." * 90] * 5]))
    assert (whole.students, whole.teacher_seconds, whole.instances["standing"]) == (5, 87, 0)


def test_undecided_role_delays_live_intervals_by_at_most_a_minute():
    aggregator = make_aggregator()
    for message in make_lesson(["SS.." * 50, *["." * 200] * 5]):
        aggregator.add_message(message)
        assert aggregator.watermark >= message.span.end - 60
