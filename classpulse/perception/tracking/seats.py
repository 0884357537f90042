"""Learns each track's seat, and measures how far the shoulders rise above its seated level."""

import numpy as np

from classpulse.perception.tracking.config import SeatConfig
from classpulse.perception.tracking.identity_rules import find_inherited_seat
from classpulse.schemas.pipeline.skeleton import Floats

_DEFAULT_CONFIG = SeatConfig()
_MIN_SHOULDER_WIDTH = 0.45  # in box widths: the shoulders coincide in a side view

# The columns of a position: the three of `measure_shoulders`, then two times in seconds.
_X, _Y, _WIDTH, _ARRIVAL_TIME, _LAST_SEEN_TIME = range(5)
_SHOULDERS = slice(0, 3)


def measure_shoulders(boxes: Floats, keypoints: Floats) -> Floats:
    """Return (N, 3): x and y of the shoulder midpoint, and the shoulder width, in pixels."""
    left, right = keypoints[:, 5, :2], keypoints[:, 6, :2]
    min_widths = _MIN_SHOULDER_WIDTH * (boxes[:, 2] - boxes[:, 0])
    widths = np.maximum(np.linalg.norm(left - right, axis=1), min_widths)
    return np.column_stack([(left + right) / 2, np.maximum(widths, 1)]).astype(np.float32)


class SeatRegistry:
    """The seats of one scene. A track's seat is the lowest position at which it has stayed still.

    The rise is 0 until a track has a seat. It is also 0 for a person who has stood still from the
    start, so only a positive rise is evidence.
    """

    def __init__(self, config: SeatConfig = _DEFAULT_CONFIG) -> None:
        self._config = config
        self._still_positions: dict[int, np.ndarray] = {}  # averaged since each track last moved
        self._seats: dict[int, np.ndarray] = {}

    def update_seats(
        self, t: float, tracks: np.ndarray, boxes: Floats, keypoints: Floats
    ) -> Floats:
        """Return the (N,) rises above the seated level in shoulder widths; 0 away from a seat.

        `tracks` is (N,) IDs, `boxes` (N, 4) as x1, y1, x2, y2, and `keypoints` (N, 17, 3).
        """
        config = self._config
        track_ids: list[int] = tracks.tolist()
        if not track_ids:
            return np.zeros(0, np.float32)
        times = np.full((len(track_ids), 2), t)
        positions = np.column_stack([measure_shoulders(boxes, keypoints), times])
        still_positions = self._compute_still_positions(track_ids, positions, keypoints)

        self._inherit_seats(track_ids, positions)
        seats = np.array([self._seats.get(track_id, np.full(5, np.nan)) for track_id in track_ids])
        is_at_seat = np.abs(positions - seats)[:, _X] < config.max_seat_offset * seats[:, _WIDTH]
        rises = np.where(is_at_seat, (seats - positions)[:, _Y] / seats[:, _WIDTH], 0)
        is_settled = t - still_positions[:, _ARRIVAL_TIME] >= config.settle_seconds
        for row in np.flatnonzero(is_settled & (rises < config.max_posture_rise)):
            self._seats[track_ids[row]] = still_positions[row]
        self._still_positions.update(zip(track_ids, still_positions, strict=True))
        self._remove_expired(t)
        return np.clip(rises, 0, config.max_rise).astype(np.float32)

    def _compute_still_positions(
        self, track_ids: list[int], positions: np.ndarray, keypoints: Floats
    ) -> np.ndarray:
        """Return the (N, 5) moving averages of `positions`, restarted for tracks that moved."""
        config = self._config
        averages = np.array(list(map(self._still_positions.get, track_ids, positions, strict=True)))
        shifts = np.abs(positions - averages)[:, :2].max(axis=1)
        has_moved = shifts > config.max_still_shift * averages[:, _WIDTH]
        # A head on the desk must not set the level, or sitting up would be measured as standing.
        head_heights = positions[:, _Y] - keypoints[:, 1:5, 1].mean(axis=1)
        must_restart = has_moved | (head_heights < config.min_head_height * positions[:, _WIDTH])
        averages[:, _SHOULDERS] += config.position_smoothing * (positions - averages)[:, _SHOULDERS]
        averages[:, _LAST_SEEN_TIME] = positions[:, _LAST_SEEN_TIME]
        averages[must_restart] = positions[must_restart]
        return averages

    def _inherit_seats(self, track_ids: list[int], positions: np.ndarray) -> None:
        """Transfer to each new track the seat of a track lost within `settle_seconds`, if near."""
        for track_id, position in zip(track_ids, positions, strict=True):
            if track_id in self._still_positions or track_id in self._seats:
                continue
            lost_ids = sorted(self._seats.keys() & self._still_positions.keys() - set(track_ids))
            vacated_seats = {lost_id: self._seats[lost_id][_SHOULDERS] for lost_id in lost_ids}
            previous_id = find_inherited_seat(position[_SHOULDERS], vacated_seats, self._config)
            if previous_id is not None:
                self._seats[track_id] = self._seats.pop(previous_id)

    def _remove_expired(self, t: float) -> None:
        self._still_positions = {
            track_id: position
            for track_id, position in self._still_positions.items()
            if t - position[_LAST_SEEN_TIME] < self._config.settle_seconds
        }
        recent_seats = [
            (track_id, seat)
            for track_id, seat in self._seats.items()
            if t - seat[_LAST_SEEN_TIME] < self._config.seat_memory_seconds
        ]
        self._seats = dict(recent_seats[-self._config.max_seat_count :])
