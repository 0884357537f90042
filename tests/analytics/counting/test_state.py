"""Serialisation and migration of aggregator state."""

import json
from base64 import b64decode
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classpulse.analytics.counting.state import STATE_VERSION, unpack_state
from classpulse.schemas.pipeline.messages import UndecodableError
from tests.analytics.builders import (
    script_lists,
)
from tests.analytics.scripts import (
    add_companion_scores,
    count_intervals,
    get_walking_box,
    make_aggregator,
    make_lesson,
    make_seat_box,
)

STORED = json.loads(Path(__file__).with_name("state-v1.json").read_text())
"""Release 0.2.0's state after the first N of `make_stored_messages()`, by N."""


def make_stored_messages():
    """Cover a teacher, a lost track, unreadable scores, gestures and a scene cut at 70 s."""
    scripts = ["z" * 100, "hh..." * 20, "x" * 40 + " " * 10 + "p" * 50, "." * 100, "." * 100]
    messages = make_lesson([*scripts, "S" * 100], get_box=get_walking_box)
    messages = messages[:70] + make_lesson([script[70:] for script in scripts], start=70, scene=1)
    labels = ["waving", "other"]
    return add_companion_scores(
        messages, "gestures", labels, lambda row, second: labels[row != 1 or second % 10 > 6]
    )


def add_messages(aggregator, messages):
    intervals = []
    for message in messages:
        aggregator.add_message(message)
        intervals += aggregator.advance_watermark(aggregator.watermark)
    return intervals


@pytest.mark.parametrize("message_count", [20, 45, 72])
def test_version_1_state_migrates_and_resumes_identically(message_count):
    messages, expected, restored = make_stored_messages(), make_aggregator(), make_aggregator()
    add_messages(expected, messages[:message_count])
    stored = b64decode(STORED[str(message_count)])
    restored.restore_state(stored)
    assert (stored[0], restored.dump_state()[0]) == (1, STATE_VERSION)
    actual_camera, expected_camera = (
        unpack_state(aggregator.dump_state())["cameras"]["front"]
        for aggregator in (restored, expected)
    )
    for name in ("progress", "span_arrays", "span_flags", "interrupted_instances", "scene_start"):
        assert actual_camera[name] == expected_camera[name], name
    for name in ("identities", "segments"):
        assert actual_camera["person_tables"][name] == expected_camera["person_tables"][name], name
    remaining = messages[message_count:]
    assert count_intervals(remaining, restored) == count_intervals(remaining, expected)


def test_state_restores_under_other_labels():
    first, second = make_aggregator(), make_aggregator(labels=["singing", "sleeping", "other"])
    add_messages(first, make_lesson(["z" * 20, "h" * 20]))
    second.restore_state(first.dump_state())
    (interval,) = second.finish_intervals(30)
    assert interval.seconds == {"singing": None, "sleeping": 20}
    assert interval.unreadable_seconds == {"singing": 40, "sleeping": 0}


@given(script_lists, st.integers(1, 9))
def test_restarts_and_repeated_messages_do_not_change_the_intervals(people, restart_period):
    messages, aggregator, intervals = make_lesson(people), make_aggregator(), []
    for index, item in enumerate(messages):
        aggregator.add_message(item)
        intervals += aggregator.advance_watermark(aggregator.watermark)
        if index % restart_period == 0:
            state, aggregator = aggregator.dump_state(), make_aggregator()
            aggregator.restore_state(state)
            assert aggregator.add_message(item) == []
    assert intervals + aggregator.finish_intervals(len(messages)) == count_intervals(messages)


def test_state_size_is_bounded_under_track_churn():
    aggregator, sizes = make_aggregator(), []
    get_box = lambda seat, second: make_seat_box((seat + 7 * (second // 5)) % 40)  # noqa: E731
    for item in make_lesson(
        ["hh..." * 400] * 3, get_track_id=lambda s, t: 1 + s + 3 * (t // 5), get_box=get_box
    ):
        aggregator.add_message(item)
        aggregator.advance_watermark(aggregator.watermark)
        sizes.append(len(aggregator.dump_state()))
    assert max(sizes[1000:]) < 1.2 * max(sizes[:500])
    with pytest.raises(UndecodableError):
        aggregator.restore_state(b"not a state")
