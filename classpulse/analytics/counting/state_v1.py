"""Migrates aggregator state from version 1, which releases 0.1.0 and 0.2.0 wrote, to version 2.

Version 1 stored positional lists, and all per-person fields in one packed record per person.
"""

import math
from typing import Any

import numpy as np

_HISTORY_LENGTH = 48


def migrate_v1_state(fields: dict[str, Any]) -> dict[str, Any]:
    closed_until, has_closed_interval, late_message_count = fields["progress"]
    active_cameras, previous_instance_counts = fields["choices"]
    return {
        "behaviors": fields["behaviors"],
        "closed_until": closed_until,
        "has_closed_interval": has_closed_interval,
        "late_message_count": late_message_count,
        "active_cameras": active_cameras,
        "last_report": {
            "end": closed_until if any(previous_instance_counts.values()) else -math.inf,
            "instance_counts": previous_instance_counts,
        },
        "pending_flags": [],
        "cameras": {
            name: _migrate_camera(camera, len(fields["behaviors"]))
            for name, camera in fields["cameras"].items()
        },
    }


def _build_record_dtype(behavior_count: int) -> np.dtype:
    """Return the version 1 record layout, with each field under its version 2 table and name."""
    per_behavior = (behavior_count,)
    identities = [
        ("person_ids", "<i8"),
        ("track_ids", "<i8"),
        ("is_track_valid", "?"),
        ("boxes", "<f4", (4,)),
        ("first_seen", "<f8"),
        ("absent_seconds", "<f4"),
    ]
    segments = [
        ("is_confirmed", "?", per_behavior),
        ("start", "<f8", per_behavior),
        ("end", "<f8", per_behavior),
        ("predicted_seconds", "<f4", per_behavior),
        ("evidence", "<f4", per_behavior),
        ("gap_seconds", "<f4", per_behavior),
        ("unreadable_seconds", "<f4", per_behavior),
    ]
    roles = [
        ("is_teacher", "?"),
        ("seat_boxes", "<f4", (4,)),
        ("seat_seconds", "<f4"),
        ("roaming_seconds", "<f4"),
        ("roaming_start", "<f8"),
        ("sitting_seconds", "<f4"),
    ]
    history = [
        ("categories", "i1", (_HISTORY_LENGTH,)),
        ("unreadable_masks", "?", (_HISTORY_LENGTH, behavior_count + 1)),
    ]
    return np.dtype(
        [("identities", identities), ("segments", segments), ("roles", roles), ("history", history)]
    )


def _split_fields(records: np.ndarray) -> dict[str, np.ndarray]:
    return {name: records[name] for name in records.dtype.names or ()}


def _migrate_camera(fields: dict[str, Any], behavior_count: int) -> dict[str, Any]:
    position = fields["position"]
    record_bytes, next_person_id, duplicate_track_ids = fields["people"]
    records = np.frombuffer(record_bytes, _build_record_dtype(behavior_count)).copy()
    records["roles"]["roaming_start"][records["roles"]["roaming_seconds"] == 0] = np.inf
    spans, category_counts, unreadable_counts = fields["tables"]
    flags, ended_instances, total_span_count = fields["ledger"]
    # Release 0.1.0 stored no details.
    details, gesture_end_times = fields.get("details", ([{} for _ in flags], {}))
    return {
        "progress": {name: position[name] for name in ("area", "epoch", "seq", "end")},
        "person_count": len(records),
        "person_tables": {
            table_name: {name: array.tobytes() for name, array in _split_fields(table).items()}
            for table_name, table in _split_fields(records).items()
            if table_name != "history"
        },
        "next_person_id": next_person_id,
        "duplicate_track_ids": duplicate_track_ids,
        "scene": position["scene"],
        "scene_start": position["scene_start"],
        "scene_seconds": position["scene_seconds"],
        "interrupted_instances": fields["orphans"],
        "teacher_last_seen": position["teacher_seen"],
        "gesture_end_times": gesture_end_times,
        "span_arrays": {
            "spans": spans,
            "category_counts": category_counts,
            "unreadable_counts": unreadable_counts,
        },
        "span_flags": flags,
        "span_details": details,
        "ended_instances": ended_instances,
        "role_details": [],
        **_migrate_history(records, np.frombuffer(spans, "<f8")[::2], total_span_count),
    }


def _migrate_history(
    records: np.ndarray, span_starts: np.ndarray, total_span_count: int
) -> dict[str, Any]:
    """Convert each person's ring buffers to one row per present person and open span."""
    span_starts = span_starts[-_HISTORY_LENGTH:]
    slots = np.arange(total_span_count - len(span_starts), total_span_count) % _HISTORY_LENGTH
    identities, history = records["identities"], records["history"]
    span_indices, rows = (history["categories"][:, slots].T >= 0).nonzero()
    arrays = {
        "span_starts": span_starts[span_indices],
        "person_ids": identities["person_ids"][rows],
        "track_ids": identities["track_ids"][rows],
        "categories": history["categories"][rows, slots[span_indices]],
        "unreadable_masks": history["unreadable_masks"][rows, slots[span_indices]],
    }
    return {
        "history_length": len(rows),
        "history": {name: array.tobytes() for name, array in arrays.items()},
    }
