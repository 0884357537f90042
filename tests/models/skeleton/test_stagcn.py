import math

import numpy as np
import pytest
import torch

from classpulse.models.card import PAPER, Architecture
from classpulse.models.skeleton.stagcn import STAGCN
from classpulse.schemas.pipeline.messages import (
    BOX,
    FEATURES,
    KEYPOINTS,
    OBSERVED,
    RISE,
    WINDOW_FRAMES,
)
from classpulse.schemas.pipeline.skeleton import BONES
from classpulse.training.trainers.losses import compute_class_weights, compute_cross_entropy

V = 17


def make_random_windows(count, frames=WINDOW_FRAMES, seed=0):
    windows = np.random.default_rng(seed).random((count, frames, FEATURES.start))
    windows[..., BOX] += [0, 0, 1, 1]
    windows[..., OBSERVED] = 1
    return torch.from_numpy(windows)


def build_network(architecture):
    torch.manual_seed(1)
    network = STAGCN(4, architecture).double()
    for parameter in network.parameters():  # large enough for attention to be far from uniform
        parameter.data = torch.rand_like(parameter) * 2 - int(parameter.ndim > 0)
    return network.requires_grad_(False)


def multiply_matrices(left, right):
    return [
        [
            sum(row[k] * right[k][column] for k in range(len(right)))
            for column in range(len(right[0]))
        ]
        for row in left
    ]


def get_weight_matrix(linear):
    return linear.weight.T.tolist()


def apply_softmax(row):
    powers = [math.exp(value - max(row)) for value in row]
    return [power / sum(powers) for power in powers]


def compute_attention(rows, module):
    queries, keys = (
        multiply_matrices(rows, get_weight_matrix(module.query)),
        multiply_matrices(rows, get_weight_matrix(module.key)),
    )
    scale = math.sqrt(len(keys[0]))
    return [apply_softmax([math.sumprod(q, k) / scale for k in keys]) for q in queries]


def compute_reference_output(network, window):
    """Equations 5-31, one number at a time, building every tensor that the paper names."""
    frames = range(len(window))
    joints = range(V)
    h = [[window[t][3 * j : 3 * j + 3] for j in joints] for t in frames]  # 5
    physical = [[float((j, k) in BONES or (k, j) in BONES) for k in joints] for j in joints]
    for layer in network.graph:
        width = range(len(h[0][0]))
        mean = [
            [sum(h[t][j][d] for t in frames) / len(frames) for d in width] for j in joints
        ]  # 10
        adaptive = compute_attention(mean, layer.adaptive)  # 11, 12
        gamma = layer.gamma.item()
        a = [[physical[j][k] + (j == k) + gamma * adaptive[j][k] for k in joints] for j in joints]
        degree = [sum(a[j]) for j in joints]  # 14
        a = [[a[j][k] / math.sqrt(degree[j] * degree[k]) for k in joints] for j in joints]
        h = [
            multiply_matrices(multiply_matrices(a, h[t]), get_weight_matrix(layer.weight))
            for t in frames
        ]
        h = [[[max(value, 0.0) for value in node] for node in frame] for frame in h]  # 15
    f_g, width = h, range(len(h[0][0]))
    a_s = [compute_attention(f_g[t], network.spatial) for t in frames]  # 18, 19
    mixed = [
        multiply_matrices(a_s[t], multiply_matrices(f_g[t], get_weight_matrix(network.value)))
        for t in frames
    ]
    f_s = [[[mixed[t][j][d] + f_g[t][j][d] for d in width] for j in joints] for t in frames]  # 20
    u = [[sum(f_s[t][j][d] for j in joints) / V for d in width] for t in frames]  # 22, 23
    a_t = compute_attention(u, network.temporal)  # 24, 25
    z = [0.0 for _ in width]
    for t in frames:
        for j in joints:
            for d in width:
                f_t = sum(a_t[t][tau] * f_s[tau][j][d] for tau in frames) + f_s[t][j][d]  # 26
                z[d] += (f_t + network.fusion.item() * f_g[t][j][d]) / (len(frames) * V)  # 28, 29
    logits = np.add(
        multiply_matrices([z], get_weight_matrix(network.head))[0], network.head.bias.tolist()
    )  # 30
    return apply_softmax(logits), np.mean(a_s, axis=(0, 1)), np.mean(a_t, axis=0)


@pytest.mark.parametrize("layers", [1, 3])
def test_paper_configuration_matches_the_published_equations(layers):
    network = build_network(PAPER.model_copy(update={"layers": layers, "width": 6, "embedding": 4}))
    windows = make_random_windows(2, frames=5)
    output = network.compute_output(windows)
    for row, window in enumerate(windows.tolist()):
        probabilities, joints, frames = compute_reference_output(network, window)
        np.testing.assert_allclose(output.logits[row].softmax(0), probabilities, rtol=1e-7)
        np.testing.assert_allclose(output.joint_importance[row], joints, rtol=1e-7)
        np.testing.assert_allclose(output.frame_importance[row], frames, rtol=1e-7)


def test_loss_matches_equations_33_to_35():
    classes = [0, 0, 0, 1, 2, 2]
    allowed = np.eye(3, dtype=bool)[classes]
    weights = compute_class_weights(allowed)
    assert weights.tolist() == pytest.approx([6 / 9, 6 / 3, 6 / 6])
    logits = np.random.default_rng(0).normal(size=(6, 3))
    expected = (
        -sum(weights[c] * math.log(apply_softmax(logits[i])[c]) for i, c in enumerate(classes)) / 6
    )
    loss = compute_cross_entropy(*map(torch.from_numpy, (logits, allowed, weights[classes])))
    assert loss.item() == pytest.approx(expected)


def test_loss_does_not_penalize_any_allowed_class():
    logits = torch.tensor([[30.0, 0, 0], [0, 0, 30.0]])
    assert compute_cross_entropy(logits, torch.tensor([[True, False, True]] * 2)) < 1e-6


def test_only_the_extended_network_depends_on_frame_order_box_shape_and_seat_level():
    windows = make_random_windows(3)
    taller, risen = windows.clone(), windows.clone()
    taller[..., BOX.stop - 1] += 1
    risen[..., RISE] += 1
    paper, extended = build_network(PAPER), build_network(Architecture())
    for changed in (windows.flip(1), taller, risen):
        assert torch.allclose(paper(changed), paper(windows))
        assert not torch.allclose(extended(changed), extended(windows), rtol=1e-4)


@pytest.mark.parametrize("architecture", [PAPER, Architecture()])
def test_unobserved_frames_do_not_affect_the_output(architecture):
    network = build_network(architecture.model_copy(update={"width": 8}))
    windows = make_random_windows(2)
    windows[:, [0, 1, 2, 9, 14], OBSERVED] = 0
    changed = windows.clone()
    changed[:, [0, 1, 2, 9, 14], KEYPOINTS] = 0
    assert torch.allclose(network(changed), network(windows))
    assert network(torch.zeros_like(windows)).isfinite().all()
