"""The network against its paper's equations, written out as loops."""

import torch
from torch.nn import functional

from classpulse.models.skeleton import four_stream
from classpulse.models.skeleton.layouts import LAYOUTS
from tests.models.helpers import assert_close, make_windows, perturb_parameters

PARENT_MATRIX = LAYOUTS["body"].build_parent_matrix()


def test_graph_convolution_matches_equation_20():
    layer, features = (
        four_stream.AdaptiveGraphConvolution(3, 4, PARENT_MATRIX),
        torch.randn(1, 3, 2, 17),
    )
    weights, parents = layer.weight.weight.view(4, 3, 3), LAYOUTS["body"].parents
    children = [joint for joint in range(17) if parents[joint] == 5]
    expected = layer.weight.bias.clone()
    for subset, members in enumerate([[5], [parents[5]], children]):
        for joint in members:
            expected += weights[:, subset] @ features[0, :, 1, joint] / len(members)
    assert_close(layer(features)[0, :, 1, 5], expected)


def test_three_attentions_match_equations_21_to_26():
    features = torch.randn(1, 4, 6, 17)
    graph = perturb_parameters(four_stream.GraphAttention(4, PARENT_MATRIX))
    nodes, neighbours = graph.transform(features[0].mean(1).T), [5, 7, 9]
    w = graph.relevance.weight.flatten()
    e = [functional.leaky_relu(w @ torch.cat([nodes[7], nodes[j]]), 0.2) for j in neighbours]
    alpha = torch.stack(e).exp() / torch.stack(e).exp().sum()
    assert_close(graph(features)[0, :, 0, 7], (alpha @ nodes[neighbours]).sigmoid())

    time = four_stream.TemporalAttention(4)
    g = (time.convolution.weight[0] * features[0, :, :5].mean(2)).sum() + time.convolution.bias[0]
    assert_close(time(features)[0, 0, 2, 0], g.sigmoid())
    channel = four_stream.ChannelAttention(4)
    hidden = (channel.first.weight @ features[0].mean((1, 2)) + channel.first.bias).relu()
    assert_close(
        channel(features).flatten(),
        (channel.second.weight @ hidden + channel.second.bias).sigmoid(),
    )


def test_four_streams_and_their_fusion_match_equations_27_to_29():
    network, windows = perturb_parameters(four_stream.FourStreamNetwork(3, "body")), make_windows()
    windows[..., 2:51:3] = 1
    joints, bones, joint_motion, bone_motion = (
        stream[..., :2] for stream in network.build_stream_inputs(windows)
    )
    assert_close(bones[:, :, 9], joints[:, :, 9] - joints[:, :, 7])
    assert not bones[:, :, 0].any()
    assert_close(joint_motion[:, 4], 4 * (joints[:, 4] - joints[:, 3]))
    assert_close(bone_motion[:, 4], 4 * (bones[:, 4] - bones[:, 3]))
    pooling = torch.tensor([[0.0] * 11 + [0.2] * 5] * 2)
    scores = [
        weight * stream(features.permute(0, 3, 1, 2), pooling)
        for weight, stream, features in zip(
            network.fusion.softmax(0),
            network.streams,
            network.build_stream_inputs(windows),
            strict=True,
        )
    ]
    assert_close(network(windows).exp(), sum(scores))
