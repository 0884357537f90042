import numpy as np

from classpulse.perception.detection.detections import Detections
from classpulse.perception.detection.detector_input import DetectorInput
from classpulse.video.frames import Frame


def test_detections_are_mapped_back_to_frame_coordinates():
    image = np.zeros((400, 600, 3), np.uint8)
    image[150:200, 300:340] = 255
    detector_input = DetectorInput(Frame(0, image), (200, 100, 500, 300), 2.0)
    rows, columns = np.nonzero(detector_input.render_image()[..., 0] > 128)
    boxes = np.float32([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])
    keypoints = np.tile(np.float32([240, 150, 1]), (1, 17, 1))
    detections = detector_input.to_frame_coordinates(Detections(boxes, np.ones(1), keypoints))
    assert detections.boxes.tolist() == [[300, 150, 340, 200]]
    assert detections.keypoints[0, 0].tolist() == [320, 175, 1]
