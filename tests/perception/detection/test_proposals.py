import numpy as np

from classpulse.perception.detection.proposals import remove_duplicates
from tests.perception.builders import make_detections


def test_a_duplicate_box_is_removed_and_adjacent_students_are_kept():
    student, with_legs = (0, 100, 80, 200), (2, 102, 82, 402)
    behind, beside = (20, 45, 100, 145), (85, 100, 165, 200)
    detections = make_detections([student, with_legs, behind, beside], [0.9, 0.8, 0.7, 0.6])
    np.testing.assert_allclose(remove_duplicates(detections).scores, [0.9, 0.7, 0.6])
