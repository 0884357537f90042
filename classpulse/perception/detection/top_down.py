"""Top-down pose estimation: RTMPose, through rtmlib, on the boxes of another estimator."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from classpulse.models.recognizer import select_device
from classpulse.perception.detection.detections import Detections
from classpulse.perception.detection.detector_input import DetectorInput
from classpulse.perception.detection.estimator import PoseEstimator
from classpulse.perception.windows.rows import encode_hand_joints
from classpulse.schemas.errors import ClasspulseError

CROP_BATCH_SIZE = 32
WHOLE_BODY_JOINT_COUNT = 133


class TopDownEstimator:
    """Runs RTMPose on batches of crops from the full-resolution frames.

    Only rtmlib's pre- and postprocessing are used: its `__call__` runs one person at a time, and
    treats an image without boxes as one person.
    """

    def __init__(self, detector: PoseEstimator, model_path: Path, device: str) -> None:
        try:
            from rtmlib import RTMPose
        except ImportError:
            raise ClasspulseError("RTMPose needs the extra: uv pip install '.[rtmpose]'") from None
        if not model_path.is_file():  # rtmlib would treat the name as a URL to download
            raise ClasspulseError(f"There is no RTMPose file {model_path}.")
        try:
            device_type = select_device(device).type
            self._model = RTMPose(str(model_path), backend="onnxruntime", device=device_type)
        except Exception as error:  # onnxruntime's errors share no base class
            raise ClasspulseError(f"{model_path} is not an ONNX model: {error}") from None
        session = self._model.session
        self._input_name, shape = session.get_inputs()[0].name, session.get_inputs()[0].shape
        has_image_input = len(shape) == 4 and all(isinstance(side, int) for side in shape[1:])
        if len(session.get_outputs()) != 2 or not has_image_input:
            raise ClasspulseError(
                f"{model_path} is not an RTMPose export: it has no SimCC outputs."
            )
        self._model.model_input_size = (shape[3], shape[2])
        blank_image = np.zeros((1, *shape[1:]), np.float32)
        self._joint_count = session.run(None, {self._input_name: blank_image})[0].shape[1]
        if self._joint_count < 17:
            raise ClasspulseError(f"{model_path} does not give the 17 COCO joints.")
        self._crop_batch_size = 1 if shape[0] == 1 else CROP_BATCH_SIZE
        self._detector = detector
        self.batch_size = detector.batch_size

    def estimate_poses(self, inputs: Iterable[DetectorInput]) -> list[Detections]:
        inputs = list(inputs)
        results = self._detector.estimate_poses(inputs)
        people = [
            (detector_input.frame, box)
            for detector_input, detections in zip(inputs, results, strict=True)
            for box in detections.boxes
        ]
        joints = np.zeros((len(people), self._joint_count, 3), np.float32)
        for start in range(0, len(people), self._crop_batch_size):
            batch = people[start : start + self._crop_batch_size]
            crops = [self._model.preprocess(frame.image, box) for frame, box in batch]
            images = np.stack([crop.transpose(2, 0, 1) for crop, _, _ in crops], dtype=np.float32)
            outputs = self._model.session.run(None, {self._input_name: images})
            for index, (_, center, scale) in enumerate(crops):
                crop_outputs = [output[index, None] for output in outputs]
                positions, scores = self._model.postprocess(crop_outputs, center, scale)
                joints[start + index] = np.column_stack([positions[0], scores[0].clip(0, 1)])
        end_rows = np.cumsum([len(detections) for detections in results])
        return list(map(_attach_joints, results, np.split(joints, end_rows)[:-1], strict=True))


def _attach_joints(detections: Detections, joints: np.ndarray) -> Detections:
    """`joints` is (N, J, 3). It starts with the 17 COCO joints; a whole body ends with 2 hands."""
    hand_joints = None
    if joints.shape[1] == WHOLE_BODY_JOINT_COUNT:
        hand_joints = encode_hand_joints(joints[:, -42:].reshape(-1, 2, 21, 3))
    return replace(
        detections, keypoints=joints[:, :17], appearance_scores=None, hand_joints=hand_joints
    )
