from hypothesis import given
from hypothesis import strategies as st

from classpulse.perception.tracking.tracker import Tracker
from tests.perception.builders import make_detections


def make_people(*people, height=100):
    """Each person is (left, top, score)."""
    boxes = [(left, top, left + 80, top + height) for left, top, _ in people]
    return make_detections(boxes, [score for _, _, score in people])


HIGH_SCORE, LOW_SCORE, EMPTY = make_people((0, 0, 0.8)), make_people((0, 0, 0.15)), make_people()


def collect_track_ids(frames):
    tracker = Tracker(5)
    return [tracker.update_tracks(n / 5, people)[0].tolist() for n, people in enumerate(frames)]


def test_a_low_confidence_detection_continues_a_track_but_starts_none():
    frames = [make_people((0, 0, 0.8), (300, 0, 0.15))] * 10 + [LOW_SCORE] * 50
    assert collect_track_ids(frames) == [[1]] * 60


def test_isolated_high_scores_do_not_confirm_a_track():
    frames = ([HIGH_SCORE] + [LOW_SCORE] * 9) * 6
    assert collect_track_ids(frames)[20:] == [[]] * 40
    assert collect_track_ids(frames + [HIGH_SCORE] * 12)[-1] == [1]


def test_a_stationary_track_keeps_its_id_through_an_occlusion():
    ids = collect_track_ids([HIGH_SCORE] * 20 + [EMPTY] * 100 + [make_people((5, 10, 0.15))] * 3)
    assert ids[-1] == ids[0] == [1]


def test_a_lost_track_expires():
    assert collect_track_ids([HIGH_SCORE] * 20 + [EMPTY] * 200 + [HIGH_SCORE] * 3)[-1] == [2]


def test_visible_legs_do_not_change_the_id():
    frames = [HIGH_SCORE, make_people((0, 0, 0.8), height=300)] * 5
    assert collect_track_ids(frames) == [[1]] * 10


def test_state_is_bounded_while_tracks_start_and_end():
    tracker = Tracker(5)
    for step in range(3000):
        tracker.update_tracks(step / 5, make_people((100 * (step // 5 % 40), 0, 0.8)))
    state = tracker._positions, tracker._track_id_by_motion_id, tracker._byte_track.removed_stracks
    assert sum(map(len, state)) < 180


SCENES = st.lists(
    st.tuples(st.integers(0, 300), st.integers(0, 90), st.floats(0.11, 1)), max_size=6
)


@given(st.lists(st.tuples(SCENES, st.integers(1, 14)), max_size=8))
def test_ids_are_unique_within_a_frame(scenes):
    frames = (make_people(*people) for people, frame_count in scenes for _ in range(frame_count))
    for ids in collect_track_ids(frames):
        assert len(set(ids)) == len(ids)
