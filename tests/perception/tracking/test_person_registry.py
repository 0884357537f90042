"""The mapping from track IDs to person IDs."""

import subprocess
import sys

import numpy as np

from classpulse.perception.tracking.person_registry import (
    EXPIRY_SECONDS,
    Discontinuity,
    PersonRegistry,
)

LEFT, RIGHT = [0.1, 0.1, 0.2, 0.3], [0.7, 0.1, 0.8, 0.3]


def assign_person_ids(registry, boxes_by_track, *, is_stationary=False, duration=1):
    """Return each track's person ID, or None for a duplicate."""
    rows, is_unique, _ = registry.assign_tracks(
        np.array(list(boxes_by_track), np.int64),
        np.array(list(boxes_by_track.values())).reshape(-1, 4),
        start=0,
        end=duration,
        is_stationary=np.full(len(registry), is_stationary),
    )
    return np.where(is_unique, registry.identities.person_ids[rows], None).tolist()


def test_new_track_at_a_lost_position_gets_the_same_person_id():
    registry = PersonRegistry()
    assert assign_person_ids(registry, {1: LEFT}) == [0]
    assert assign_person_ids(registry, {}) == []
    assert assign_person_ids(registry, {2: RIGHT, 3: LEFT}) == [1, 0]
    assert registry.list_id_pairs() == [(0, 3), (1, 2)]


def test_overlapping_new_track_is_a_duplicate_for_one_span():
    registry = PersonRegistry()
    assign_person_ids(registry, {1: LEFT})
    assert assign_person_ids(registry, {1: LEFT, 2: LEFT}) == [0, None]
    assert assign_person_ids(registry, {1: LEFT, 2: LEFT}) == [0, 1]


def test_box_jump_is_an_id_switch_only_for_a_stationary_person():
    registry = PersonRegistry()
    assign_person_ids(registry, {1: LEFT})
    assert assign_person_ids(registry, {1: RIGHT}) == [0]
    assert assign_person_ids(registry, {1: LEFT}, is_stationary=True) == [1]


def test_new_lease_epoch_matches_by_position_and_resets_the_scene():
    registry = PersonRegistry()
    registry.observe_lease_epoch(0)
    registry.observe_scene(3, gap_seconds=0)
    assign_person_ids(registry, {1: LEFT, 2: RIGHT})
    registry.observe_lease_epoch(1)
    assert registry.observe_scene(0, gap_seconds=0) is None
    assert assign_person_ids(registry, {2: LEFT, 1: RIGHT}) == [0, 1]


def test_scene_change_and_long_gap_are_discontinuities():
    registry = PersonRegistry()
    assert registry.observe_scene(0, gap_seconds=0) is None
    assert registry.observe_scene(1, gap_seconds=0) is Discontinuity.SCENE_CHANGE
    assert registry.observe_scene(1, gap_seconds=EXPIRY_SECONDS + 1) is Discontinuity.TIMEOUT


def test_absent_person_expires():
    registry = PersonRegistry()
    assign_person_ids(registry, {1: LEFT, 2: RIGHT})
    assign_person_ids(registry, {2: RIGHT}, duration=EXPIRY_SECONDS)
    assert not registry.find_expired().any()
    assign_person_ids(registry, {2: RIGHT})
    assert registry.find_expired().tolist() == [True, False]


def test_importing_the_aggregator_loads_no_machine_learning_library():
    code = (
        "import sys, classpulse.analytics.counting.aggregator;"
        "print(*sorted({'torch', 'boxmot', 'sklearn', 'cv2'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
