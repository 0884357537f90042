"""Serialises aggregator state: a version byte, then zlib-compressed msgpack.

Every value is stored under a name. An array is stored as its raw bytes; its dtype and trailing
dimensions are those of the empty array in a new `CameraCounter`.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import msgpack
import numpy as np

from classpulse.analytics.counting.camera_counter import CameraCounter, CameraProgress
from classpulse.analytics.counting.instances import Instance
from classpulse.analytics.counting.span_counts import RoleDetails
from classpulse.analytics.counting.state_v1 import migrate_v1_state
from classpulse.schemas.pipeline.messages import UndecodableError
from classpulse.schemas.settings import Settings

STATE_VERSION = 2
_SPAN_ARRAYS = ("spans", "category_counts", "unreadable_counts")


def pack_state(fields: dict[str, Any]) -> bytes:
    return bytes([STATE_VERSION]) + zlib.compress(msgpack.packb(fields), level=1)


def unpack_state(data: bytes) -> dict[str, Any]:
    """Return the fields in the layout of STATE_VERSION, migrated if necessary."""
    version = data[0] if data else None
    if version not in (1, STATE_VERSION):
        raise UndecodableError(f"version is {version}, expected 1 or {STATE_VERSION}")
    fields = msgpack.unpackb(zlib.decompress(data[1:]))
    return migrate_v1_state(fields) if version == 1 else fields


def dump_camera(camera: CameraCounter) -> dict[str, Any]:
    registry, recorder, counts = camera.registry, camera.recorder, camera.span_counts
    return {
        "progress": vars(camera.progress),
        "person_count": len(registry),
        "person_tables": {
            table_name: {name: array.tobytes() for name, array in vars(table).items()}
            for table_name, table in camera.person_tables.items()
        },
        "next_person_id": registry.next_person_id,
        "duplicate_track_ids": registry.duplicate_track_ids,
        "scene": registry.scene,
        "scene_start": recorder.scene_start,
        "scene_seconds": recorder.scene_seconds,
        "interrupted_instances": recorder.interrupted_instances,
        "teacher_last_seen": camera.teacher_detector.teacher_last_seen,
        "gesture_end_times": camera.companion_counter.gesture_end_times,
        "span_arrays": {name: getattr(counts, name).tobytes() for name in _SPAN_ARRAYS},
        "span_flags": counts.flags,
        "span_details": counts.details,
        "ended_instances": counts.ended_instances,
        "role_details": counts.role_details,
        "history_length": len(counts.history.person_ids),
        "history": {name: array.tobytes() for name, array in vars(counts.history).items()},
    }


def load_camera(
    fields: dict[str, Any],
    stored_behaviors: Sequence[str],
    behaviors: Sequence[str],
    settings: Settings,
) -> CameraCounter:
    """Load a `dump_camera` result. If the behaviours differ, its running instances are ended."""
    camera = _build_camera(fields, stored_behaviors, settings)
    if list(stored_behaviors) == list(behaviors):
        return camera
    camera.end_all_instances()
    camera.span_counts.change_behaviors(behaviors)
    cleared: dict[str, Any] = {"duplicate_track_ids": [], "gesture_end_times": {}}
    return _build_camera(dump_camera(camera) | cleared, behaviors, settings)


def _build_camera(
    fields: dict[str, Any], behaviors: Sequence[str], settings: Settings
) -> CameraCounter:
    camera = CameraCounter(behaviors, settings)
    registry, recorder, counts = camera.registry, camera.recorder, camera.span_counts
    camera.progress = CameraProgress(**fields["progress"])
    for table_name, table in camera.person_tables.items():
        buffers = fields["person_tables"][table_name]
        _load_arrays(table, list(vars(table)), buffers, fields["person_count"])
    registry.next_person_id = fields["next_person_id"]
    registry.duplicate_track_ids = fields["duplicate_track_ids"]
    registry.lease_epoch, registry.scene = camera.progress.epoch, fields["scene"]
    recorder.scene_start, recorder.scene_seconds = fields["scene_start"], fields["scene_seconds"]
    recorder.interrupted_instances = [Instance(*item) for item in fields["interrupted_instances"]]
    camera.teacher_detector.teacher_last_seen = fields["teacher_last_seen"]
    camera.companion_counter.gesture_end_times = fields["gesture_end_times"]
    counts.flags, counts.details = fields["span_flags"], fields["span_details"]
    _load_arrays(counts, _SPAN_ARRAYS, fields["span_arrays"], len(counts.flags))
    counts.ended_instances = [Instance(*item) for item in fields["ended_instances"]]
    counts.role_details = [RoleDetails(*item) for item in fields["role_details"]]
    history = counts.history
    _load_arrays(history, list(vars(history)), fields["history"], fields["history_length"])
    return camera


def _load_arrays(
    target: object, names: Sequence[str], buffers: dict[str, bytes], row_count: int
) -> None:
    for name in names:
        empty = getattr(target, name)
        array = np.frombuffer(buffers[name], empty.dtype).reshape(row_count, *empty.shape[1:])
        setattr(target, name, array.copy())
