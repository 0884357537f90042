"""The network against its paper's equations, written out as loops."""

import math

import pytest
import torch

from classpulse.models.skeleton import segments
from classpulse.models.skeleton.layouts import extract_joints
from classpulse.schemas.pipeline.messages import FEATURES, HAND_JOINT_COLUMNS
from tests.models.helpers import assert_close, make_windows, perturb_parameters


def test_position_encoding_matches_equations_2_and_3():
    code, angle = segments.build_position_encoding(4, 5, 8), (2 * 5 + 3) / 10000 ** (2 / 8)
    assert code[2, 3, 2:4].tolist() == pytest.approx([math.sin(angle), math.cos(angle)], abs=1e-5)


def test_segment_attention_matches_equations_5_to_10():
    layer, features = (
        perturb_parameters(segments.SegmentAttention(4, 6, 3, 2)),
        torch.randn(1, 4, 3, 4),
    )
    query, key, value = layer.project(features[0, 2:].flatten(0, 1)).chunk(3, 1)
    heads = []
    for head, channels in enumerate([slice(0, 2), slice(2, 4)]):
        similarity = (query[:, channels] @ key[:, channels].T / math.sqrt(2)).tanh()
        heads.append((layer.beta * similarity + layer.topology[head]) @ value[:, channels])
    assert_close(layer(features)[0, 2:].flatten(0, 1), layer.out(torch.cat(heads, 1)))


def test_dynamic_fusion_matches_equations_11_to_16():
    layer, features = perturb_parameters(segments.AdaptiveSegments(12, 3)), torch.randn(1, 4, 3, 12)
    outputs = [branch(features[..., 4 * u : 4 * u + 4]) for u, branch in enumerate(layer.branches)]
    weights = layer.weigh(sum(outputs).mean((0, 1, 2))).view(3, 12).softmax(0)
    assert_close(
        layer(features),
        sum(weight * output for weight, output in zip(weights, outputs, strict=True)) + features,
    )


def test_multi_scale_convolution_matches_equations_17_to_19():
    layer, features = (
        perturb_parameters(segments.MultiScaleConvolution(6, 3)),
        torch.randn(1, 9, 3, 6),
    )
    reduced = layer.reduce(features[0, :, 1]).relu()
    branches = [reduced[4, 0], reduced[3:6, 1].max()]
    for dilation, conv in enumerate(layer.dilated, 1):
        taps = reduced[[4 - dilation, 4, 4 + dilation], 1 + dilation]
        branches.append(conv.weight.flatten() @ taps + conv.bias[0])
    assert_close(layer.apply_branches(features)[0, 4, 1], layer.join(torch.stack(branches)))
    global_features = layer.apply_branches(features.mean(2, keepdim=True))
    assert_close(
        layer(features), layer.apply_branches(features) + global_features * layer.whole_weight
    )


def test_gesture_network_uses_the_more_confident_hand():
    windows = make_windows(FEATURES.start + HAND_JOINT_COLUMNS)
    windows[..., FEATURES.start + 2 : FEATURES.start + 63 : 3] = 0
    assert_close(extract_joints(windows, "hand").flatten(2), windows[..., -63:])
    assert segments.SegmentNetwork(8, "hand")(windows).shape == (2, 8)
