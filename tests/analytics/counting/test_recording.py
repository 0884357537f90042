"""A recording's intervals, stages, instances, hand map and person rows have the same totals."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classpulse.analytics.counting.recording import RecordingCounter
from classpulse.analytics.intervals import merge_intervals
from classpulse.analytics.stages import merge_by_stage
from classpulse.schemas.api.lessons import Lesson, Mark
from classpulse.schemas.behaviors import LABELS
from classpulse.schemas.settings import Settings
from tests.analytics.builders import TEACHING, script_lists
from tests.analytics.scripts import make_lesson

events = st.dictionaries(st.integers(0, 80), st.sampled_from(["cut", "dark", "lost"]), max_size=5)
stage_starts = st.dictionaries(
    st.integers(0, 200), st.sampled_from([None, "explanation", "group_performance"]), max_size=4
)


def count_recording(messages, offset=0, marks=(), **options):
    counter = RecordingCounter(LABELS, Settings(**options))
    for message in messages:
        counter.add_message(message)
    lesson = Lesson(room="room", start=offset, end=offset + messages[-1].span.end, marks=marks)
    return counter.finish_counts(lesson, TEACHING)


def apply_events(messages, events_by_second):
    """A cut starts a scene. The 3 s from any other event are dark, or have no message."""
    for second, event in events_by_second.items():
        for message in messages[second:] if event == "cut" else messages[second : second + 3]:
            message.span.scene += event == "cut"
            message.span.flags = {"dark": ["image_dark"], "lost": ["lost"]}.get(event, [])
    return [item for item in messages if item.span.flags != ["lost"] or item is messages[-1]]


def sum_metric(intervals, field, name):
    return sum((getattr(interval, field) or {}).get(name) or 0 for interval in intervals)


@settings(max_examples=40)
@given(script_lists, events, stage_starts, st.sampled_from([0, 10.3]), st.sampled_from([4, 30]))
def test_all_outputs_have_the_same_totals(people, events_by_second, starts, offset, length):
    messages = apply_events(make_lesson([*people, "." * 30, "h." * 9, "." * 9]), events_by_second)
    messages[-1].span.end -= 0.4
    marks = [Mark(stage=stage, start=half / 2) for half, stage in sorted(starts.items())]
    intervals, instances, spans = count_recording(messages, offset, marks, interval_seconds=length)
    whole, stages = merge_intervals(intervals), merge_by_stage(intervals).values()
    rows = [(span.end - span.start, person) for span in spans for person in span.list_people()]
    students = [(seconds, person) for seconds, person in rows if person.role == "student"]

    assert whole.student_seconds == pytest.approx(sum(seconds for seconds, _ in students))
    assert whole.student_seconds == pytest.approx(sum(item.student_seconds for item in stages))
    assert whole.student_seconds + whole.teacher_seconds == pytest.approx(sum(s for s, _ in rows))
    assert sum((whole.hand_map or {}).values()) == sum_metric([whole], "started", "raising_hand")
    for name in LABELS[:-1]:
        matching = [instance for instance in instances if instance.behavior == name]
        counted_seconds = sum(seconds for seconds, person in students if person.behavior == name)
        assert sum(instance.seconds for instance in matching) == pytest.approx(counted_seconds)
        assert sum_metric([whole], "instances", name) == len(matching)
        for table in ([whole], intervals, stages):
            assert sum_metric(table, "started", name) == len(matching)
            assert sum_metric(table, "seconds", name) == pytest.approx(counted_seconds)
        if (share := whole.time_share[name]) is not None:
            readable = sum(seconds for seconds, person in students if name not in person.unreadable)
            assert share == pytest.approx(counted_seconds / readable)


def test_instance_seconds_exclude_a_gap_out_of_view():
    counts = count_recording(make_lesson(["z" * 10 + " " * 5 + "z" * 8, "." * 23]))
    assert [item[1:] for item in counts.instances] == [("sleeping", 0, 23, 18)]


def test_person_rows_have_the_final_role_and_behavior():
    counts = count_recording(make_lesson(["S" * 40, "zzz." + "z" * 36, "p" + "." * 39, "." * 40]))
    assert [(p.track, p.role, p.behavior, p.prediction) for p in counts.spans[0].list_people()] == [
        (1, "teacher", None, "standing"),
        (2, "student", "sleeping", "sleeping"),
        (3, "student", "other", "using_phone"),
        (4, "student", "other", "other"),
    ]
    assert counts.spans[0].student_count == 3


def test_teacher_who_takes_minutes_to_recognize_is_never_a_student():
    counts = count_recording(make_lesson(["SS.." * 50 + "S" * 40, *["." * 240] * 5]))
    assert (counts.instances, merge_intervals(counts.intervals).teacher_seconds) == ([], 240)
