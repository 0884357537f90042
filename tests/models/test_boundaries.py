import torch

from classpulse.models import boundaries
from classpulse.schemas.pipeline.messages import FEATURES
from tests.models.helpers import assert_close, make_windows


def test_block_is_a_gated_residual_and_the_receptive_field_is_seven_frames():
    block, frames = boundaries.GatedBlock(3, 2), torch.randn(1, 3, 9)
    convolved = (block.convolution.weight * frames[0, :, [2, 4, 6]]).sum(
        (1, 2)
    ) + block.convolution.bias
    assert_close(
        block(frames)[0, :, 4], frames[0, :, 4] + convolved[:3].tanh() * convolved[3:].sigmoid()
    )
    network, windows = boundaries.BoundaryNetwork(5).eval(), make_windows(FEATURES.start + 5)
    changed = windows.clone()
    changed[:, 0, FEATURES] += 9
    assert (network(windows) != network(changed)).any(2)[0].tolist() == [True] * 8 + [False] * 8
