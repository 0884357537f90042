import pytest

from classpulse.schemas.pipeline.messages import RISE
from tests.perception.builders import collect_messages, make_tracked_frame

SEATED = [make_tracked_frame(n / 5) for n in range(50)]


def measure_final_rise(frames):
    return collect_messages(frames)[-1].windows[0, -1, RISE]


@pytest.mark.parametrize("standing_id", [7, 8], ids=["same ID", "new ID inherits the seat"])
def test_the_rise_persists_while_a_student_stands_at_the_seat(standing_id):
    standing = [make_tracked_frame(n / 5, [standing_id], top=210) for n in range(50, 300)]
    messages = collect_messages(SEATED + standing)
    assert messages[9].windows[0, -1, RISE] == 0
    assert messages[-1].windows[0, -1, RISE] == pytest.approx(1.5, abs=0.01)


def test_a_new_id_beside_a_vacated_seat_does_not_inherit_it():
    beside = [make_tracked_frame(n / 5, [8], top=210, left=150) for n in range(50, 60)]
    assert measure_final_rise(SEATED + beside) == 0


def test_walking_towards_the_top_of_the_frame_is_not_a_rise():
    walking = [
        make_tracked_frame(10 + n / 5, top=300 - 3 * n, left=100 + 10 * n) for n in range(30)
    ]
    assert measure_final_rise(SEATED + walking) == 0


def test_sitting_up_after_sleeping_is_not_a_rise():
    asleep = [make_tracked_frame(n / 5, top=380, head_height=0) for n in range(50, 150)]
    awake = [make_tracked_frame(n / 5) for n in range(150, 160)]
    assert measure_final_rise(SEATED + asleep + awake) == 0
