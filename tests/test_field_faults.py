"""Field faults that involve several stages. Faults of one stage are tested with that stage."""

import numpy as np
import pytest

from classpulse.models.classifier import Classifier
from classpulse.perception.detection.detections import Detections
from classpulse.perception.stage import Perception
from classpulse.perception.tracking.tracker import Tracker
from classpulse.schemas.pipeline.views import View
from classpulse.schemas.settings import Settings
from classpulse.training.data.observations import build_windows
from classpulse.training.simulator.actions import Action, simulate_actions
from classpulse.video.files import VideoFile
from classpulse.video.frames import Frame
from tests.analytics.scripts import (
    count_intervals,
    count_total,
    make_aggregator,
    make_lesson,
    make_seat_box,
)
from tests.media import create_people_image

GROUP_SIZE = 20


def test_ten_motionless_minutes_asleep_are_one_track_and_one_instance():
    tracker, boxes, keypoints = Tracker(5), np.float32([[0, 0, 80, 100]]), np.zeros((1, 17, 3))
    scores = [0.8] * 25 + [0.12] * 3000
    track_ids = [
        tracker.update_tracks(index / 5, Detections(boxes, np.array([score]), keypoints))[0]
        for index, score in enumerate(scores)
    ]
    assert np.concatenate(track_ids).tolist() == [1] * len(scores)
    total = count_total(make_lesson(["z" * 600]))
    assert (total.students, total.instances["sleeping"]) == (1, 1)


def test_equal_track_ids_on_two_cameras_are_two_people():
    left = make_lesson(["z" * 30], camera="left", view=View(area="left"))
    right = make_lesson(["h" * 30], camera="right", view=View(area="right"))
    total = count_total([message for pair in zip(left, right, strict=True) for message in pair])
    assert (total.students, total.seconds["sleeping"], total.seconds["raising_hand"]) == (2, 30, 30)


def test_occlusion_does_not_count_a_raised_hand_twice():
    messages = make_lesson(
        ["h" * 10 + "   " + "h" * 10],
        get_track_id=lambda _, t: 1 + (t > 11),
        get_box=lambda *_: make_seat_box(0),
    )
    assert count_total(messages).instances["raising_hand"] == 1


def count_simulated_hands(posture):
    """Return the raised hands predicted among people in `posture`, and among people raising one."""
    choices = [[Action(posture)]] * GROUP_SIZE + [[Action("hand_high")]] * GROUP_SIZE
    messages = build_windows(simulate_actions(1001, choices))
    behaviors = Classifier(Settings()).classify(messages)[-1].get_behaviors()
    is_raising_hand = np.equal(behaviors, "raising_hand")
    return is_raising_hand[:GROUP_SIZE].sum(), is_raising_hand[GROUP_SIZE:].sum()


@pytest.mark.parametrize("posture", ["chin_on_hand", "stretching"])
def test_simulated_posture_is_not_a_raised_hand(posture):
    false_positive_count, true_positive_count = count_simulated_hands(posture)
    assert false_positive_count == 0
    assert true_positive_count >= 17


@pytest.fixture(scope="module")
def real_stretch_hand_count(real_data):
    frames = VideoFile(real_data / "videos/stretching.wmv").read_frames(5)
    messages = build_windows(Perception(Settings()).track_frames(frames))
    return count_total(Classifier(Settings()).classify(messages)).instances["raising_hand"]


def test_real_stretch_is_not_a_raised_hand(real_stretch_hand_count):
    assert real_stretch_hand_count == 0


def test_message_for_a_closed_interval_is_counted_as_late():
    aggregator = make_aggregator()
    count_intervals(make_lesson(["." * 60]), aggregator)
    assert aggregator.add_message(make_lesson(["."], camera="slow", start=10)[0]) == []
    assert aggregator.late_message_count == 1


def test_frame_with_more_than_max_people_is_flagged():
    class CrowdEstimator:
        batch_size = 1

        def estimate_poses(self, inputs):
            corners = np.mgrid[0:20, 0:15].reshape(2, -1).T * 30
            boxes = np.float32(np.hstack([corners, corners + 20]))
            return [Detections(boxes, np.ones(300), np.zeros((300, 17, 3))) for _ in inputs]

    frames = [Frame(0, create_people_image())]
    (tracked_frame,) = Perception(Settings(), CrowdEstimator()).track_frames(frames)
    assert "too_many_people" in tracked_frame.flags
