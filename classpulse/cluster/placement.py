"""Places worker groups on existing nodes, or in placement groups that an autoscaler provisions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import (
    NodeAffinitySchedulingStrategy,
    PlacementGroupSchedulingStrategy,
)

from classpulse.schemas.settings import Settings

CLASSIFIER_GPUS = 0.25
GROUPS_PER_GPU = 4
"""A single Python process would leave most of a GPU idle."""
CORES_PER_GROUP = 4
CAMERAS_PER_CPU_GROUP = 8
CAMERAS_PER_GPU_GROUP = 25


def should_use_gpu(settings: Settings) -> bool:
    """`device=cuda` requests a GPU even if the cluster has none, so that an autoscaler adds one."""
    has_gpu = settings.device == "auto" and ray.cluster_resources().get("GPU", 0) > 0
    return has_gpu or settings.device == "cuda"


@dataclass
class Placement:
    """Where one worker group runs, and the resources of its perception actor."""

    node_id: str | None
    """None to reserve `cpus` and `gpus` on any node, with a Ray placement group."""
    cpus: float
    gpus: float
    _reservation: Any = None

    def build_actor_options(self, *, with_resources: bool = False) -> dict[str, Any]:
        """Return the `ray.remote` options of one actor. The first call makes the reservation."""
        strategy: Any
        if self.node_id:
            strategy = NodeAffinitySchedulingStrategy(self.node_id, soft=True)
        else:
            bundle = {"CPU": self.cpus} | ({"GPU": self.gpus} if self.gpus else {})
            self._reservation = self._reservation or placement_group([bundle])
            strategy = PlacementGroupSchedulingStrategy(self._reservation, 0)
        resources = {"num_cpus": self.cpus, "num_gpus": self.gpus} if with_resources else {}
        return {"scheduling_strategy": strategy} | resources

    def release_reservation(self) -> None:
        if self._reservation:
            remove_placement_group(self._reservation)


def get_live_nodes() -> dict[str, dict[str, float]]:
    """Return each live node's resources, by node ID."""
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def get_group_capacity(settings: Settings, use_gpu: bool) -> int:
    """Return the number of cameras at which a worker group is full."""
    default = CAMERAS_PER_GPU_GROUP if use_gpu else CAMERAS_PER_CPU_GROUP
    return settings.cameras_per_actor or default


def choose_placement(
    settings: Settings, loads: Sequence[tuple[Placement, int]], use_gpu: bool
) -> Placement | None:
    """Return the placement of a new worker group for one more camera, or None to reuse a group.

    `loads` has each existing group's placement and camera count.
    """
    max_groups = settings.perception_actors
    if (max_groups and len(loads) >= max_groups) or any(count == 0 for _, count in loads):
        return None
    all_full = all(count >= get_group_capacity(settings, use_gpu) for _, count in loads)
    gpu_share = (1 - CLASSIFIER_GPUS) / GROUPS_PER_GPU if use_gpu else 0
    if settings.reserve_cpus:
        return Placement(None, settings.reserve_cpus, gpu_share) if all_full else None

    group_limits = _compute_group_limits(use_gpu)
    group_counts = Counter(placement.node_id for placement, _ in loads)
    node_id = min(sorted(group_limits), key=lambda node: group_counts[node] / group_limits[node])
    has_spare_capacity = group_counts[node_id] < group_limits[node_id]
    if (
        group_counts[node_id] == 0
        or (max_groups and not use_gpu)
        or (all_full and has_spare_capacity)
    ):
        return Placement(node_id, 0, gpu_share)
    return None


def _compute_group_limits(use_gpu: bool) -> dict[str, int]:
    """Return how many groups fit on each node that has the resource; if none has, one per node."""
    nodes = get_live_nodes()
    resource, per_group = ("GPU", 1 / GROUPS_PER_GPU) if use_gpu else ("CPU", CORES_PER_GROUP)
    return {
        node_id: max(1, round(resources[resource] / per_group))
        for node_id, resources in nodes.items()
        if resource in resources
    } or dict.fromkeys(nodes, 1)
