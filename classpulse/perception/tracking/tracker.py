"""Assigns stable track IDs: ByteTrack for moving people, and position for stationary ones.

`identity_rules` lists the rules in order. A "row" is an index into one frame's detections.
"""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from boxmot import ByteTrack

from classpulse.perception.detection.detections import HIGH_CONFIDENCE, LOW_CONFIDENCE, Detections
from classpulse.perception.detection.matching import crop_upper_bodies
from classpulse.perception.tracking.config import TrackerConfig
from classpulse.perception.tracking.identity_rules import is_fragment, match_positions
from classpulse.schemas.pipeline.skeleton import Floats

_DEFAULT_CONFIG = TrackerConfig()
_UNIFORM_SCORE = 0.9
"""Replaces every high-confidence score for ByteTrack. It multiplies IoU by the score, which would
lose students whose scores are steady but low."""
_MAX_REMOVED_TRACKS = 100
"""Bounds ByteTrack's list of removed tracks, which it never prunes."""

logging.getLogger("boxmot").setLevel(logging.WARNING)


@dataclass
class _TrackPosition:
    """Where a track has been since it last moved. Boxes are upper bodies."""

    arrival_box: list[float]
    latest_box: list[float]
    arrival_time: float
    last_seen_time: float


class Tracker:
    """The tracks of one scene of one camera."""

    def __init__(
        self,
        fps: float,
        track_ids: Iterator[int] | None = None,
        config: TrackerConfig = _DEFAULT_CONFIG,
    ) -> None:
        """New IDs come from `track_ids`; share it between scenes to keep them unique."""
        self._config = config
        self._byte_track = ByteTrack(
            min_conf=LOW_CONFIDENCE,
            track_thresh=HIGH_CONFIDENCE,
            track_buffer=round(config.lost_track_seconds * fps),
        )
        self._track_ids = track_ids or itertools.count(1)
        self._track_id_by_motion_id: dict[int, int] = {}  # a motion ID is ByteTrack's ID
        self._positions: dict[int, _TrackPosition] = {}
        self._confirmation_counts: dict[int, float] = {}
        self._confirmation_frames = config.confirmation_seconds * fps
        self._previous_time = -np.inf

    def update_tracks(self, t: float, detections: Detections) -> tuple[np.ndarray, Detections]:
        """Return the (N,) IDs and the N detections of the people tracked at time `t` (seconds).

        The result is also stored as `latest_tracks`.
        """
        boxes = crop_upper_bodies(detections.boxes)
        # Most students are where they were in the previous frame, and need no motion model.
        track_ids = self._match_stationary_tracks(
            boxes, {}, self._config.min_continuation_iou, seen_since=self._previous_time
        )
        motion_ids = self._match_moving_tracks(boxes, detections.scores, track_ids)
        track_ids |= self._resolve_motion_ids(motion_ids, set(track_ids.values()))
        self._recover_lost_tracks(boxes, track_ids, motion_ids)
        for row in sorted(motion_ids.keys() - track_ids.keys()):
            track_ids[row] = next(self._track_ids)

        self._update_positions(t, boxes, track_ids)
        self._update_motion_ids(track_ids, motion_ids)
        visible = self._update_confirmation(track_ids, detections.scores)
        rows = np.array(list(visible), np.intp)
        self.latest_tracks = np.array(list(visible.values()), np.int64), detections[rows]
        return self.latest_tracks

    def _match_stationary_tracks(
        self, boxes: Floats, track_ids: dict[int, int], min_iou: float, seen_since: float = -np.inf
    ) -> dict[int, int]:
        """Match the rows and the stationary tracks that are not yet in `track_ids` (row to ID)."""
        assigned_ids = set(track_ids.values())
        track_boxes = {
            track_id: position.latest_box
            for track_id, position in self._positions.items()
            if track_id not in assigned_ids
            and position.last_seen_time
            >= max(seen_since, position.arrival_time + self._config.stationary_seconds)
        }
        rows = [row for row in range(len(boxes)) if row not in track_ids]
        return match_positions(boxes, rows, track_boxes, min_iou)

    def _match_moving_tracks(
        self, boxes: Floats, scores: Floats, track_ids: dict[int, int]
    ) -> dict[int, int]:
        """Run ByteTrack on the rows not in `track_ids`; return the motion ID of each it tracks."""
        rows = [row for row in range(len(boxes)) if row not in track_ids]
        scores = np.where(scores[rows] > HIGH_CONFIDENCE, _UNIFORM_SCORE, scores[rows])
        class_ids = np.zeros(len(rows))
        tracks = self._byte_track.update(np.column_stack([boxes[rows], scores, class_ids]))
        self._byte_track.removed_stracks = self._byte_track.removed_stracks[-_MAX_REMOVED_TRACKS:]
        # Column 4 is the motion ID, and the last column is the index of the input row.
        return {rows[int(track[-1])]: int(track[4]) for track in np.asarray(tracks)}

    def _resolve_motion_ids(
        self, motion_ids: dict[int, int], assigned_ids: set[int]
    ) -> dict[int, int]:
        """Return the track ID of each row whose motion ID has one that is not in `assigned_ids`."""
        return {
            row: track_id
            for row, motion_id in motion_ids.items()
            if (track_id := self._track_id_by_motion_id.get(motion_id)) is not None
            and track_id not in assigned_ids
        }

    def _recover_lost_tracks(
        self, boxes: Floats, track_ids: dict[int, int], motion_ids: dict[int, int]
    ) -> None:
        """Add to `track_ids` the unmatched rows, of any score, at a lost stationary track."""
        matches = self._match_stationary_tracks(boxes, track_ids, self._config.min_recovery_iou)
        max_iou = self._config.max_recovery_neighbor_iou
        for row, track_id in matches.items():
            if row in motion_ids or not is_fragment(boxes[row], boxes[list(track_ids)], max_iou):
                track_ids[row] = track_id

    def _update_positions(self, t: float, boxes: Floats, track_ids: dict[int, int]) -> None:
        self._previous_time = t
        box_lists = boxes.tolist()
        for row, track_id in track_ids.items():
            position, box = self._positions.get(track_id), box_lists[row]
            if position is None or self._has_moved(box, position.arrival_box):
                self._positions[track_id] = _TrackPosition(box, box, t, t)
            else:
                position.latest_box, position.last_seen_time = box, t
        self._positions = {
            track_id: position
            for track_id, position in self._positions.items()
            if t - position.last_seen_time < self._config.track_memory_seconds
        }

    def _has_moved(self, box: list[float], arrival_box: list[float]) -> bool:
        shift = min(abs(box[edge] - arrival_box[edge]) for edge in range(3))  # left, top, right
        return shift > self._config.max_stationary_shift * (box[2] - box[0])

    def _update_motion_ids(self, track_ids: dict[int, int], motion_ids: dict[int, int]) -> None:
        """Link this frame's motion IDs to their tracks, and keep the links of lost tracks."""
        assigned_ids = set(track_ids.values())
        self._track_id_by_motion_id = {
            motion_id: track_id
            for motion_id, track_id in self._track_id_by_motion_id.items()
            if track_id in self._positions and track_id not in assigned_ids
        } | {motion_id: track_ids[row] for row, motion_id in motion_ids.items()}

    def _update_confirmation(self, track_ids: dict[int, int], scores: Floats) -> dict[int, int]:
        """Count this frame for each track, and return the items of `track_ids` that are visible."""
        threshold = self._confirmation_frames
        counts = self._confirmation_counts = {
            track_id: count
            for track_id, count in self._confirmation_counts.items()
            if track_id in self._positions
        }
        for row, track_id in track_ids.items():
            if (count := counts.setdefault(track_id, 0)) < threshold:
                step = 1 if scores[row] > HIGH_CONFIDENCE else -1
                counts[track_id] = max(count + step, -2 * threshold)
        return {
            row: track_id for row, track_id in track_ids.items() if counts[track_id] > -threshold
        }
