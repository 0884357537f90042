import pytest
import torch

from classpulse.models.appearance import STRIDES
from classpulse.perception.detection.network import TappedDetector
from classpulse.perception.runtime.weights import find_weights
from classpulse.schemas.settings import Settings
from tests.media import create_people_image


@pytest.fixture
def detector():
    return TappedDetector(find_weights(Settings()), None)


def test_sparse_branch_outputs_equal_the_dense_outputs_at_the_peaks(detector):
    pose_head, level_features = detector.layers[-1], []
    for branch in pose_head.cv3:
        branch.register_forward_pre_hook(lambda _, inputs: level_features.append(inputs[0]))
    images = torch.from_numpy(create_people_image()[None, 100:612:2, :640:2].copy())
    cells, candidates, *_ = detector(torch.cat([images, images.flip(2)]))
    for level, stride in enumerate(STRIDES):
        branches = (pose_head.cv3, pose_head.cv2, pose_head.cv4)
        dense = torch.cat([branch[level](level_features[level]) for branch in branches], 1)
        image, row = torch.where((cells[..., 2] == stride) & (candidates[..., 0] > -50))
        expected = dense[image, :, cells[image, row, 1], cells[image, row, 0]]
        assert len(row) and torch.allclose(candidates[image, row], expected, atol=1e-3)


def test_the_detector_compiles_without_graph_breaks(detector):
    images = torch.from_numpy(create_people_image()[None, :128, :192].copy())
    compiled = torch.compile(detector, backend="eager", fullgraph=True)
    assert torch.equal(compiled(images)[1], detector(images)[1])
