"""Runs any ultralytics model through its predictor, without the person and appearance heads."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from classpulse.models.recognizer import select_device
from classpulse.perception.detection.detections import LOW_CONFIDENCE, MAX_PEOPLE, Detections
from classpulse.perception.detection.detector_input import DetectorInput
from classpulse.perception.detection.network import load_yolo
from classpulse.perception.detection.proposals import remove_duplicates
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings


class UltralyticsEstimator:
    """With `boxes_only`, the model need not be a pose model, and all keypoints are zero."""

    batch_size = 1

    def __init__(self, settings: Settings, weights: Path, *, boxes_only: bool = False) -> None:
        try:
            self._model = load_yolo(weights)
        except Exception as error:  # ultralytics propagates any exception from unpickling
            raise ClasspulseError(f"{weights} is not an ultralytics model: {error}") from None
        self._device = select_device(settings.device)
        self._boxes_only = boxes_only
        class_names = self._model.names
        self._person_class_ids = [
            class_id
            for class_id, name in class_names.items()
            if len(class_names) == 1 or name.lower() == "person"
        ]
        if not self._person_class_ids:
            raise ClasspulseError(f"{weights} has no class named person.")
        if not boxes_only and list(getattr(self._model.model, "kpt_shape", [])) != [17, 3]:
            raise ClasspulseError(
                f"{weights} does not give the 17 COCO joints. Choose a pose model, or set "
                "CLASSPULSE_RTMPOSE to estimate poses in its boxes."
            )

    def estimate_poses(self, inputs: Iterable[DetectorInput]) -> list[Detections]:
        return list(map(self._run_predictor, inputs))

    def _run_predictor(self, detector_input: DetectorInput) -> Detections:
        image, thread_count = detector_input.render_image(), torch.get_num_threads()
        (result,) = self._model.predict(
            image,
            imgsz=image.shape[:2],
            conf=LOW_CONFIDENCE,
            classes=self._person_class_ids,
            max_det=MAX_PEOPLE,
            device=self._device,
            verbose=False,
        )
        torch.set_num_threads(thread_count)  # the first call of predict overrides it
        boxes = result.boxes.cpu().numpy()
        keypoints = np.zeros((len(boxes), 17, 3), np.float32)
        if len(boxes) and not self._boxes_only:
            keypoints = result.keypoints.data.cpu().numpy()
        detections = remove_duplicates(Detections(boxes.xyxy, boxes.conf, keypoints))
        return detector_input.to_frame_coordinates(detections)
