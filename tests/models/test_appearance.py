import numpy as np
import torch

from classpulse.models.appearance import (
    CHANNELS,
    STRIDES,
    AppearanceHead,
    CoordinateAttention,
    sample_upper_bodies,
)


def apply_sigmoid(value):
    return 1 / (1 + np.exp(-value))


@torch.no_grad()
def test_coordinate_attention_matches_equations_3_to_8():
    torch.manual_seed(0)
    block = CoordinateAttention(5, reduced_channels=3).double().eval()
    conv, norm = block.shared
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    x = torch.randn(5, 4, 6).double().numpy()

    def apply_pointwise(layer, vector):
        return layer.weight[:, :, 0].numpy() @ vector + layer.bias.numpy()

    def compute_gate(layer, pooled):
        centred = apply_pointwise(conv, pooled) - norm.running_mean.numpy()
        return apply_sigmoid(
            apply_pointwise(
                layer, apply_sigmoid(centred / np.sqrt(norm.running_var.numpy() + 1e-5))
            )
        )

    expected = np.zeros_like(x)
    for i in range(4):
        for j in range(6):
            by_row = compute_gate(block.rows, sum(x[:, i, k] for k in range(6)) / 6)
            by_column = compute_gate(block.columns, sum(x[:, k, j] for k in range(4)) / 4)
            expected[:, i, j] = x[:, i, j] * by_row * by_column
    np.testing.assert_allclose(block(torch.from_numpy(x)[None])[0], expected, rtol=1e-9)


@torch.no_grad()
def test_reducing_before_sampling_equals_reducing_after():
    torch.manual_seed(0)
    head = AppearanceHead(5).eval()
    feature_maps = [
        torch.randn(1, channels, 128 // stride, 192 // stride)
        for channels, stride in zip(CHANNELS, STRIDES, strict=True)
    ]
    boxes = torch.tensor([[10.0, 20, 70, 110], [150, -5, 200, 60]])

    def sample_levels(levels):
        return [
            sample_upper_bodies(level, stride, boxes[None])
            for level, stride in zip(levels, STRIDES, strict=False)
        ]

    assert torch.allclose(
        head(sample_levels(head.reduce_channels(feature_maps))),
        head(head.reduce_channels(sample_levels(feature_maps))),
        atol=1e-5,
    )


def test_samples_lie_on_the_upper_body():
    y_grid, x_grid = torch.meshgrid(*(8 * torch.arange(n) + 4.0 for n in (60, 40)), indexing="ij")
    x, y = sample_upper_bodies(
        torch.stack([x_grid, y_grid])[None], 8, torch.tensor([[[100.0, 80, 160, 400]]])
    )[0]
    assert abs(x.mean() - 130) < 0.01
    assert y.min() < 80 < 160 < y.max() < 200
