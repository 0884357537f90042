import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

from classpulse.models.card import get_model_path
from classpulse.models.recognizer import Recognizer
from classpulse.perception.detection import one_stage
from classpulse.perception.detection.matching import compute_iou_matrix
from classpulse.perception.detection.network import TappedDetector
from classpulse.perception.runtime.backends import GPU_PADDING_MULTIPLE, TorchBackend
from classpulse.perception.runtime.weights import find_weights
from classpulse.perception.stage import Perception
from classpulse.schemas.settings import Settings
from classpulse.video.decoding.device_frames import DeviceFrame
from classpulse.video.frames import Frame
from tests.media import PERSON_COUNT, create_people_image


def make_device_frame(image):
    return DeviceFrame(0, torch.from_numpy(image[..., ::-1].copy()).permute(2, 0, 1))


def test_the_gpu_path_batches_cameras_of_different_sizes_with_the_same_results(monkeypatch):
    """Runs on the CPU, with the GPU's padding and frame type."""
    settings = Settings(device="cpu", openvino=False, exact=True, input_size=640)
    images = [create_people_image(), create_people_image()[:, :1240].copy()]
    reference = Perception(settings)
    expected_frames = [next(reference.track_frames([Frame(0, image)])) for image in images]

    detector = TappedDetector(find_weights(settings), Recognizer.load(get_model_path(settings)))
    batch_sizes = []
    detector.register_forward_pre_hook(lambda _, inputs: batch_sizes.append(len(inputs[0])))
    backend = TorchBackend(detector, torch.device("cpu"), padding_multiple=GPU_PADDING_MULTIPLE)
    monkeypatch.setattr(one_stage, "open_backend", lambda *_: backend)
    perception = Perception(settings)
    frames = perception.process_batch(
        [(perception.create_camera_state(), make_device_frame(image)) for image in images]
    )
    assert batch_sizes[0] == 2
    for frame, expected in zip(frames, expected_frames, strict=True):
        iou = compute_iou_matrix(frame.boxes, expected.boxes)
        assert len(frame.boxes) == len(expected.boxes) >= PERSON_COUNT
        assert iou.max(axis=1).min() > 0.85
        expected_scores = expected.appearance_scores[iou.argmax(axis=1)]
        np.testing.assert_allclose(
            np.exp(frame.appearance_scores[:, :5]), np.exp(expected_scores[:, :5]), atol=0.15
        )


def test_two_concurrent_first_inferences_do_not_deadlock():
    script = Path(__file__).with_name("concurrent_first_inference.py")
    assert subprocess.check_output([sys.executable, script], text=True, timeout=180) == "[0, 0]\n"
