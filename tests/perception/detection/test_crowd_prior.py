from dataclasses import replace

import numpy as np

from classpulse.perception.detection.crowd_prior import apply_crowd_prior
from classpulse.perception.detection.detections import HIGH_CONFIDENCE
from classpulse.schemas.behaviors import LABELS
from tests.perception.builders import make_detections


def test_a_crowd_boosts_a_low_confidence_detection_unless_it_is_classified_as_sleeping():
    def is_promoted(other_count, label):
        count = other_count + 1
        appearance_scores = np.log(np.full((count, len(LABELS)), 0.1, np.float32))
        appearance_scores[:, LABELS.index(label)] = 0
        detections = make_detections(np.zeros((count, 4)), [0.15, *[0.9] * other_count])
        detections = replace(detections, appearance_scores=appearance_scores)
        return apply_crowd_prior(detections, list(LABELS)).scores[0] > HIGH_CONFIDENCE

    assert [is_promoted(count, "other") for count in (3, 14, 30)] == [False, False, True]
    assert not is_promoted(30, "sleeping")
