"""Interval fields from companion models."""

from classpulse.analytics.reporting.export import (
    to_flat_rows,
)
from classpulse.schemas.pipeline.views import View
from tests.analytics.scripts import (
    add_companion_scores,
    count_intervals,
    count_total,
    make_aggregator,
    make_lesson,
)

TEACHER_ZONE_VIEW = View(teacher_zone=[(0, 0), (0.09, 0), (0.09, 0.4), (0, 0.4)])


def test_activities_split_other_without_changing_the_main_metrics():
    scripts = ["z" * 30, "." * 30, "." * 30]
    labels = ["listening", "reading_or_writing"]
    split = count_total(
        add_companion_scores(
            make_lesson(scripts), "activities", labels, lambda row, _: labels[row == 2]
        )
    )
    assert split.activities == {"listening": 30, "reading_or_writing": 30}
    assert split.model_copy(update={"activities": None}) == count_total(make_lesson(scripts))


def test_gesture_counts_once_across_intervals_and_restarts_and_is_withheld_below_min_students():
    def make_messages():
        waves = {*range(25, 29), *range(30, 35), 50}
        labels = ["waving", "other"]
        return add_companion_scores(
            make_lesson(["." * 60] * 2),
            "gestures",
            labels,
            lambda r, t: labels[r or t not in waves],
        )

    first, second = make_aggregator(), make_aggregator()
    for message in make_messages()[:27]:
        first.add_message(message)
    second.restore_state(first.dump_state())
    intervals = count_intervals(make_messages()[27:], second)
    assert [item.gestures.started["waving"] for item in intervals] == [1, 1]
    assert count_total(make_messages()).gestures.seconds == {"waving": 10}
    assert count_total(make_messages(), withhold=True).gestures is None


def test_teacher_field_requires_the_stance_companion():
    scripts = ["S" * 30, *["." * 30] * 5]
    assert "teacher" not in count_total(make_lesson(scripts, view=TEACHER_ZONE_VIEW)).model_dump()
    messages = make_lesson(scripts, view=TEACHER_ZONE_VIEW)
    add_companion_scores(
        messages, "stance", ["facing_camera", "gesturing"], lambda row, t: [row or t < 10, t < 6]
    )
    add_companion_scores(
        messages, "teacher", ["walking", "other"], lambda _, t: "walking" if t < 12 else "other"
    )
    whole = count_total(messages)
    teacher = whole.teacher
    assert (teacher.seconds, teacher.behaviors, teacher.gesturing) == (30, {"walking": 12}, 6)
    # The students face the camera, so a teacher who does so too has their back to them.
    assert (teacher.facing_class, teacher.near_students, teacher.map) == (20, 30, {"0_0": 30})
    assert to_flat_rows([whole])[0]["teacher_behaviors_walking"] == 12


def test_teacher_field_describes_only_the_time_excluded_as_the_teachers():
    def count_with_stance(scripts):
        labels = ["facing_camera", "gesturing"]
        return count_total(
            add_companion_scores(make_lesson(scripts), "stance", labels, lambda *_: [1, 1])
        )

    for scripts in (["." * 60], ["S" * 12 + "." * 48, *["." * 60] * 5]):
        assert count_with_stance(scripts).teacher.seconds == 0
    whole = count_with_stance(["S" * 60, *["." * 60] * 5])
    assert whole.teacher.seconds == whole.teacher_seconds == 60
