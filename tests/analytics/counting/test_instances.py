"""Smoothing of predictions into instances."""

import pytest

from classpulse.schemas.behaviors import LABELS
from tests.analytics.scripts import (
    SCORES,
    count_intervals,
    count_total,
    make_lesson,
    make_message,
    make_seat_box,
)


@pytest.mark.parametrize(
    ("script", "behavior", "instances", "seconds"),
    [
        ("....h.....", "raising_hand", 1, 1),
        ("..hh.hh...", "raising_hand", 1, 5),
        ("..hh....hh..", "raising_hand", 2, 4),
        ("....?.....", "raising_hand", 0, 0),
        ("....zzz" + "." * 13, "sleeping", 0, 0),
        (".." + "z" * 10 + "..." + "z" * 5 + "..", "sleeping", 1, 18),
        (".." + "z" * 10 + "~~~~" + "." * 10, "sleeping", 1, 14),
        ("." * 5 + "p." * 2 + "." * 10, "using_phone", 0, 0),
        ("zzz", "sleeping", 1, 3),
        ("z" * 600, "sleeping", 1, 600),
    ],
)
def test_segments_become_instances(script, behavior, instances, seconds):
    whole = count_total(make_lesson([script]))
    assert (whole.instances[behavior], whole.seconds[behavior]) == (instances, seconds)


def test_lost_track_that_returns_with_a_new_id_is_one_instance():
    messages = make_lesson(
        ["z" * 20 + " " * 8 + "z" * 20], get_track_id=lambda _, second: 1 + second // 24
    )
    assert count_total(messages).instances["sleeping"] == 1


def test_track_ids_reused_in_a_new_lease_epoch_do_not_swap_persons():
    first = make_lesson(["z" * 20, "." * 20])
    second = make_lesson(
        ["z" * 20, "." * 20], start=20, epoch=1, get_track_id=lambda seat, _: 2 - seat
    )
    whole = count_total(first + second)
    assert (whole.instances["sleeping"], whole.seconds["sleeping"], whole.students) == (1, 40, 2)


def test_id_switch_from_a_sleeping_student_does_not_split_the_instance():
    messages = make_lesson(["z" * 15])
    messages += [
        make_message(15 + n, [(1, make_seat_box(2 + n, True), SCORES["S"])]) for n in range(3)
    ]
    messages += make_lesson(["z" * 15], start=18, get_track_id=lambda *_: 9)
    assert count_total(messages).instances["sleeping"] == 1


def test_scene_cuts_are_flagged_and_do_not_split_instances():
    messages = []
    for scene in range(4):
        box = make_seat_box(3 * scene)
        messages += make_lesson(
            ["z" * 10], start=10 * scene, scene=scene, get_box=lambda *_, box=box: box
        )
    whole = count_total(messages)
    assert (whole.instances["sleeping"], whole.flags) == (1, ["scene_cut"])


def test_instance_across_an_interval_boundary_starts_once():
    first, second = count_intervals(make_lesson(["." * 27 + "z" * 13 + "." * 20]))
    metrics = [(i.instances, i.started, i.seconds) for i in (first, second)]
    assert [[metric["sleeping"] for metric in row] for row in metrics] == [[1, 1, 3], [1, 0, 10]]


def test_custom_behavior_is_counted():
    labels = [*LABELS[:-1], "singing", "other"]
    messages = [
        make_message(n, [(1, make_seat_box(0), [0, 0, 0, 0, 1, 0])], labels=labels)
        for n in range(9)
    ]
    whole = count_total(messages, labels=labels)
    assert (whole.time_share["singing"], whole.proportions["singing"]) == (1, 1)
