"""RTMPose's weights are unavailable in tests, so a stub graph has its inputs and outputs."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from rtmlib import RTMPose

from classpulse.models.card import Card
from classpulse.models.classifier import Classifier
from classpulse.models.recognizer import Recognizer
from classpulse.perception.detection.detector_input import DetectorInput
from classpulse.perception.stage import Perception, open_estimator
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings
from classpulse.video.frames import Frame
from tests.media import PERSON_COUNT, create_people_image
from tests.perception.builders import collect_messages


def write_stub_model(path, joint_count):
    rng = np.random.default_rng(0)
    bins = {"simcc_x": 384, "simcc_y": 512}
    weights = {"kernel": rng.normal(0, 0.01, (joint_count, 3, 32, 32))}
    weights |= {f"to_{name}": rng.normal(0, 0.1, (48, size)) for name, size in bins.items()}
    constants = [numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items()]
    nodes = [
        helper.make_node("Conv", ["input", "kernel"], ["maps"], strides=[32, 32]),
        helper.make_node("Reshape", ["maps", "shape"], ["flat"]),
        *(helper.make_node("MatMul", ["flat", f"to_{name}"], [name]) for name in bins),
    ]
    graph = helper.make_graph(
        nodes,
        "stub",
        [helper.make_tensor_value_info("input", 1, ["batch", 3, 256, 192])],
        [
            helper.make_tensor_value_info(name, 1, ["batch", joint_count, size])
            for name, size in bins.items()
        ],
        [*constants, numpy_helper.from_array(np.array([-1, joint_count, 48]), "shape")],
    )
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), path
    )
    return path


def test_batched_poses_equal_rtmlibs_and_an_empty_room_runs_no_inference(tmp_path, monkeypatch):
    model_path, image = write_stub_model(tmp_path / "end2end.onnx", 17), create_people_image()
    estimator = open_estimator(Settings(rtmpose=model_path))
    session, batch_sizes = estimator._model.session, []
    run_session = session.run

    def record_batch_size(output_names, feed):
        batch_sizes.append(len(feed["input"]))
        return run_session(output_names, feed)

    monkeypatch.setattr(session, "run", record_batch_size)
    occupied, empty = (
        DetectorInput(Frame(0, pixels), (0, 0, 1280, 720), 0.5) for pixels in (image, 0 * image)
    )

    assert estimator.estimate_poses([]) == []
    assert (len(estimator.estimate_poses([empty])[0]), batch_sizes) == (0, [])
    first, second, third = estimator.estimate_poses([occupied, empty, occupied])
    assert (len(second), batch_sizes) == (0, [2 * len(first)])
    assert len(first) >= PERSON_COUNT
    positions, scores = RTMPose(str(model_path))(image, list(third.boxes))
    np.testing.assert_allclose(third.keypoints[..., :2], positions, atol=1e-2)
    np.testing.assert_allclose(third.keypoints[..., 2], scores.clip(0, 1), atol=1e-4)


def test_the_hand_joints_of_a_whole_body_model_reach_the_gesture_network(tmp_path):
    pose_model = write_stub_model(tmp_path / "whole-body.onnx", 133)
    gesture_model = tmp_path / "hands.safetensors"
    card = Card(task="gestures", network="segments", layout="hand", labels=["fist", "other"])
    Recognizer(card).save(gesture_model)
    settings = Settings(
        rtmpose=pose_model, input_size=640, companion_models=[gesture_model], switch_on=["gestures"]
    )
    (frame,) = Perception(settings).track_frames([Frame(0, create_people_image())])
    positions, _ = RTMPose(str(pose_model))(create_people_image(), list(frame.boxes))
    expected = positions[0, 112:] - positions[0, 112]
    right_hand = frame.hand_joints[0].reshape(2, 21, 3)[1, :, :2]
    np.testing.assert_allclose(right_hand, expected / np.abs(expected).max(), atol=1e-3)
    (prediction,) = Classifier(settings).classify(collect_messages([frame]))
    np.testing.assert_allclose(prediction.companions["gestures"].scores.sum(axis=1), 1, atol=1e-3)


def test_an_invalid_rtmpose_file_is_rejected(tmp_path):
    (tmp_path / "text.onnx").write_text("not a graph")
    for name, cause in [("absent.onnx", "no RTMPose file"), ("text.onnx", "not an ONNX model")]:
        with pytest.raises(ClasspulseError, match=cause):
            open_estimator(Settings(rtmpose=tmp_path / name))
