from collections import Counter
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classpulse.analytics.counting.aggregator import RoomAggregator
from classpulse.analytics.intervals import merge_intervals
from classpulse.models.classifier import Classifier
from classpulse.schemas.settings import Settings
from classpulse.training.data.observations import build_windows
from classpulse.training.simulator import Classroom, bodies
from classpulse.training.simulator.camera import ANGLES


def test_lesson_depends_on_the_seed_and_not_on_the_start_time():
    first, shifted, reseeded = (
        list(islice(Classroom(seed).frames(start), 20))[-1]
        for seed, start in [(1, 0), (1, 50), (3, 0)]
    )
    np.testing.assert_array_equal(first.keypoints, shifted.keypoints)
    assert shifted.t - first.t == pytest.approx(50) and first.flags == {"simulated"}
    assert not np.array_equal(first.keypoints, reseeded.keypoints)


@given(*[st.sampled_from(list(bodies.POSTURES))] * 2, st.floats(0, 0.45))
def test_bones_keep_their_length_between_postures(first, second, fraction):
    posture = (1 - fraction) * bodies.POSTURES[first] + fraction * bodies.POSTURES[second]
    (body,) = bodies.compute_joints(posture[None], np.array([10.0]))
    lengths = np.linalg.norm(body[[5, 7, 11, 5]] - body[[7, 9, 13, 6]], axis=1)
    np.testing.assert_allclose(lengths, [0.27, 0.25, 0.42, 0.36], atol=1e-6)


@pytest.mark.parametrize("angle", ANGLES)
def test_desks_occlude_legs_and_track_ids_change(angle):
    lesson = list(Classroom(0, 20, angle=angle).lesson(seconds=120))
    frame, truth = lesson[0]
    ankles = frame.keypoints[:, 15, 2]
    assert ankles[frame.tracks < 20].max() < 0.4 < ankles[frame.tracks == 20].min()
    assert (frame.boxes[:, :2] < frame.size).all() and (frame.boxes[:, 2:] > 0).all()
    assert set(lesson[-1][1].tracks) != set(truth.tracks)


def count_lesson(classroom, seconds):
    """Return the lesson as one interval, with the default model, and the true instance counts."""
    frames, truths = zip(*classroom.lesson(seconds=seconds), strict=True)
    behaviors = np.array([truth.behaviors[: truth.students] for truth in truths])
    is_start = np.vstack([behaviors[:1] != "", behaviors[1:] != behaviors[:-1]])
    classifier = Classifier(Settings())
    aggregator = RoomAggregator("simulated", classifier.labels, Settings(), withhold=False)
    intervals = []
    for message in classifier.classify(build_windows(frames)):
        aggregator.add_message(message)
        intervals += aggregator.advance_watermark(aggregator.watermark)
    return merge_intervals(intervals + aggregator.finish_intervals(seconds)), Counter(
        behaviors[is_start].tolist()
    )


@pytest.mark.parametrize("seed", [1000, 1001])
def test_instance_counts_are_within_ten_percent_of_the_truth(seed):
    total, truth = count_lesson(Classroom(seed, 24, episodes_per_hour=60), 1200)
    for behavior, instances in total.instances.items():
        assert truth[behavior] >= 20
        assert instances == pytest.approx(truth[behavior], rel=0.1), behavior
    assert total.students == pytest.approx(24, abs=0.3)
    assert total.teacher_seconds > 1100


def test_a_simulated_choir_stands_and_has_no_teacher():
    total, _ = count_lesson(Classroom(1002, 12, teacher=False, choir=True), 90)
    assert total.teacher_seconds == 0 and total.time_share["standing"] > 0.95
