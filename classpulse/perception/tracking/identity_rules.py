"""The rules that decide, by position, whether a detection or a new track is a known person.

They apply in this order:

1. `Tracker` continues the stationary tracks of the previous frame (`match_positions`).
2. ByteTrack matches the remaining detections by motion.
3. `Tracker` gives a still unmatched detection the ID of a lost stationary track
   (`match_positions`), unless it is a part of a tracked person (`is_fragment`).
4. Any other track of ByteTrack gets a new ID. A student who stands up quickly often does, so
   `SeatRegistry` lets a new ID inherit the seat of a track just lost there (`find_inherited_seat`).

After classification, `person_registry` links track IDs into the person IDs that counting uses.
"""

from collections.abc import Mapping

import numpy as np

from classpulse.perception.detection.matching import compute_iou_matrix, match_pairs
from classpulse.perception.tracking.config import SeatConfig
from classpulse.schemas.pipeline.skeleton import Floats


def match_positions(
    boxes: Floats, rows: list[int], track_boxes: Mapping[int, list[float]], min_iou: float
) -> dict[int, int]:
    """Match `boxes[rows]` one-to-one with `track_boxes`, and return the track ID of each match.

    `boxes` is (N, 4) as x1, y1, x2, y2; `track_boxes` maps a track ID to its latest box.
    """
    track_ids = list(track_boxes)
    iou = compute_iou_matrix(boxes[rows], np.array(list(track_boxes.values())).reshape(-1, 4))
    pairs = zip(*match_pairs(iou, min_iou), strict=True)
    return {rows[row_index]: track_ids[track_index] for row_index, track_index in pairs}


def is_fragment(box: Floats, tracked_boxes: Floats, max_iou: float) -> bool:
    """Return whether `box` (4,) overlaps any of `tracked_boxes` (N, 4) by more than `max_iou`."""
    return bool(compute_iou_matrix(box[None], tracked_boxes).max(initial=0) > max_iou)


def find_inherited_seat(
    shoulders: np.ndarray, vacated_seats: Mapping[int, np.ndarray], config: SeatConfig
) -> int | None:
    """Return the ID of the lost track with the nearest seat at or below a new track, if any.

    `shoulders` and each seat are (3,): x and y of the shoulder midpoint, and the shoulder width.
    """
    distances = {}
    for track_id, seat in vacated_seats.items():
        offset, drop = (shoulders - seat)[:2] / seat[2]
        is_aligned = abs(offset) < config.max_inherit_offset
        if is_aligned and -config.max_inherit_rise < drop < config.max_inherit_drop:
            distances[track_id] = np.hypot(offset, drop)
    return min(distances, key=distances.__getitem__, default=None)
