import numpy as np
import pytest

from classpulse.perception.detection.detections import HIGH_CONFIDENCE
from classpulse.perception.detection.detector_input import DetectorInput
from classpulse.perception.detection.matching import compute_iou_matrix
from classpulse.perception.detection.one_stage import OneStageEstimator
from classpulse.perception.detection.ultralytics_estimator import UltralyticsEstimator
from classpulse.perception.runtime.weights import find_weights
from classpulse.perception.stage import open_estimator
from classpulse.schemas.settings import Settings
from classpulse.video.frames import Frame
from tests.media import PERSON_COUNT, create_people_image


def detect_people(estimator):
    """Return the high-confidence detections in the test image, from left to right."""
    detector_input = DetectorInput(Frame(0, create_people_image()), (0, 0, 1280, 720), 0.75)
    (detections,) = estimator.estimate_poses([detector_input])
    detections = detections[detections.scores > HIGH_CONFIDENCE]
    return detections[detections.boxes[:, 0].argsort()]


@pytest.mark.parametrize("int8", [True, False])
def test_openvino_pytorch_and_the_ultralytics_predictor_agree(int8):
    default = detect_people(open_estimator(Settings(int8=int8)))
    pytorch = detect_people(open_estimator(Settings(openvino=False)))
    np.testing.assert_allclose(
        np.exp(default.appearance_scores), np.exp(pytorch.appearance_scores), atol=0.1
    )
    ultralytics = detect_people(UltralyticsEstimator(Settings(), find_weights(Settings())))
    for reference in (pytorch, ultralytics):
        assert compute_iou_matrix(default.boxes, reference.boxes).diagonal().min() > 0.85
        assert np.median(np.abs(default.keypoints - reference.keypoints)[..., :2]) < 2


def test_another_pose_model_runs_without_appearance_scores(tmp_path):
    weights = tmp_path / "other-pose.pt"
    weights.write_bytes(find_weights(Settings()).read_bytes() + b"\0")  # changes the checksum
    estimator = open_estimator(Settings(detector=str(weights)))
    assert not isinstance(estimator, OneStageEstimator)
    detections = detect_people(estimator)
    assert (len(detections), detections.appearance_scores) == (PERSON_COUNT, None)
