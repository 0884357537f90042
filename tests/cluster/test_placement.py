from collections import Counter

import pytest

from classpulse.cluster import placement as placement_module
from classpulse.cluster.placement import choose_placement
from classpulse.schemas.settings import Settings


def place_cameras(monkeypatch, nodes, camera_count, use_gpu=False, **settings):
    """Pin cameras as the reconciler does. Return (group count by node, largest group's load)."""
    monkeypatch.setattr(placement_module, "get_live_nodes", lambda: nodes)
    loads = []
    for _ in range(camera_count):
        if placement := choose_placement(Settings(**settings), loads, use_gpu):
            loads.append([placement, 0])
        min(loads, key=lambda load: load[1])[1] += 1
    return Counter(placement.node_id for placement, _ in loads), max(count for _, count in loads)


@pytest.mark.parametrize(
    ("camera_count", "group_counts", "max_load"),
    [(1, {"a": 1}, 1), (4, {"a": 1, "b": 1}, 2), (99, {"a": 1, "b": 4}, 20)],
)
def test_each_node_gets_one_group_before_a_large_node_gets_more(
    monkeypatch, camera_count, group_counts, max_load
):
    nodes = {"head": {}, "a": {"CPU": 2}, "b": {"CPU": 16}}
    assert place_cameras(monkeypatch, nodes, camera_count) == (group_counts, max_load)


def test_100_cameras_use_four_groups_on_the_gpu_node(monkeypatch):
    nodes = {"a": {"CPU": 64}, "b": {"CPU": 16, "GPU": 1}}
    assert place_cameras(monkeypatch, nodes, 100, use_gpu=True) == ({"b": 4}, 25)


def test_reservations_scale_with_the_camera_count_regardless_of_nodes(monkeypatch):
    assert place_cameras(monkeypatch, {}, 17, reserve_cpus=3) == ({None: 3}, 8)
