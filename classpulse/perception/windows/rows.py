"""Encodes a tracked frame as window rows. `schemas.pipeline.messages` defines the columns."""

import numpy as np

from classpulse.schemas.pipeline.messages import HAND_JOINT_COLUMNS, KEYPOINTS
from classpulse.schemas.pipeline.skeleton import Floats, TrackedFrame


def build_window_rows(frame: TrackedFrame, rise: Floats) -> Floats:
    """Return (N, columns), one row per track. `rise` is (N,), from `SeatRegistry.update_seats`."""
    track_count = len(frame.tracks)
    corners = frame.boxes[:, None, :2]
    extents = np.maximum(frame.boxes[:, None, 2:] - corners, 1)
    positions = np.clip((frame.keypoints[..., :2] - corners) / extents, -1, 2)
    keypoints = np.concatenate([positions, frame.keypoints[..., 2:]], 2)
    columns = [
        keypoints.reshape(track_count, KEYPOINTS.stop),
        frame.boxes / frame.size[1],
        np.ones(track_count),  # OBSERVED
        rise,
    ]
    if frame.features is not None:
        columns.append(frame.features)
    return np.column_stack(columns).astype(np.float32)


def encode_hand_joints(hands: Floats) -> Floats:
    """Flatten (N, 2, 21, 3) to (N, HAND_JOINT_COLUMNS), relative to each wrist and hand size."""
    offsets = hands[..., :2] - hands[:, :, :1, :2]
    sizes = np.maximum(np.abs(offsets).max(axis=(2, 3), keepdims=True), 1e-6)
    return np.concatenate([offsets / sizes, hands[..., 2:]], 3).reshape(-1, HAND_JOINT_COLUMNS)
