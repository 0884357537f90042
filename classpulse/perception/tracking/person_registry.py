"""Maps a camera's short-lived track IDs to person IDs, by position only.

The tracker associates detections from frame to frame. The registry works from span to span: it
re-identifies lost tracks, suppresses duplicates, detects ID switches and expires persons. It runs
in the aggregator, whose state survives a restart of the tracker, so it must not import torch or
boxmot. Boxes are x1 y1 x2 y2 in fractions of the frame.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Self

import numpy as np

from classpulse.perception.tracking.person_table import PersonTable
from classpulse.schemas.boxes import compute_iou

EXPIRY_SECONDS = 60
MAX_ABSENT_PERSONS = 256
MIN_MATCH_IOU = 0.25
"""Minimum IoU of a track with a person's last box for the two to be at the same position."""
DUPLICATE_IOU = 0.5
"""A new track whose IoU with an assigned track exceeds this is a duplicate of it."""
_UNASSIGNED = -1


class Discontinuity(Enum):
    """A reason why no person before a span can be matched with a track in it."""

    TIMEOUT = auto()
    SCENE_CHANGE = auto()


class Assignment(NamedTuple):
    """The result of `assign_tracks` for T tracks."""

    rows: np.ndarray
    """(T,): each track's registry row. A duplicate has the row of the track that it overlaps."""
    is_unique: np.ndarray
    """(T,): False for duplicates."""
    new_boxes: np.ndarray
    """(N, 4): the boxes of the persons that were appended to the registry, in row order."""


@dataclass
class Identities(PersonTable):
    person_ids: np.ndarray
    track_ids: np.ndarray
    is_track_valid: np.ndarray
    """Whether `track_ids` still refers to this person."""
    boxes: np.ndarray
    """(P, 4): the latest box."""
    first_seen: np.ndarray
    absent_seconds: np.ndarray
    """Analysed seconds since the latest box."""

    @classmethod
    def from_boxes(cls, boxes: np.ndarray, first_person_id: int, time: float) -> Self:
        count = len(boxes)
        return cls(
            person_ids=first_person_id + np.arange(count, dtype=np.int64),
            track_ids=np.zeros(count, np.int64),
            is_track_valid=np.zeros(count, bool),
            boxes=boxes.astype(np.float32),
            first_seen=np.full(count, time, np.float64),
            absent_seconds=np.zeros(count, np.float32),
        )

    @property
    def is_present(self) -> np.ndarray:
        return self.absent_seconds == 0


class PersonRegistry:
    """The persons of one camera, one row each.

    The registry decides who has expired, and the caller then removes those rows, so that it can
    first finish its per-person state.
    """

    def __init__(self) -> None:
        self.identities = Identities.from_boxes(np.zeros((0, 4)), 0, 0)
        self.next_person_id = 0
        self.duplicate_track_ids: list[int] = []
        """The tracks that were suppressed as duplicates in the previous span."""
        self.lease_epoch = -1
        self.scene: int | None = None

    def __len__(self) -> int:
        return len(self.identities.person_ids)

    def list_id_pairs(self) -> list[tuple[int, int]]:
        """Return (person ID, latest track ID) for each person."""
        identities = self.identities
        return list(zip(identities.person_ids.tolist(), identities.track_ids.tolist(), strict=True))

    def observe_lease_epoch(self, epoch: int) -> None:
        """Invalidate track IDs and the scene number if `epoch` is new: its tracker reuses both."""
        if epoch > self.lease_epoch:
            self.identities.is_track_valid[:] = False
            self.lease_epoch, self.scene = epoch, None

    def observe_scene(self, scene: int, gap_seconds: float) -> Discontinuity | None:
        """Record the scene of a span that starts `gap_seconds` after the previous span's end.

        Every person has expired if the result is not None.
        """
        previous_scene, self.scene = self.scene, scene
        if gap_seconds > EXPIRY_SECONDS:
            return Discontinuity.TIMEOUT
        return None if previous_scene in (None, scene) else Discontinuity.SCENE_CHANGE

    def assign_tracks(
        self,
        track_ids: np.ndarray,
        boxes: np.ndarray,
        start: float,
        end: float,
        is_stationary: np.ndarray,
    ) -> Assignment:
        """Assign a person to each track of the span from `start` to `end`.

        `track_ids`: (T,). `boxes`: (T, 4). `is_stationary`: (P,), persons who cannot have moved.
        """
        rows = self._match_track_ids(track_ids)
        if is_stationary.any():
            self._unassign_id_switches(rows, boxes, is_stationary)
        is_unique, new_boxes = np.ones(len(track_ids), bool), boxes[:0]
        if (rows == _UNASSIGNED).any():
            self._match_lost_persons(rows, boxes)
            is_unique = self._suppress_duplicates(rows, track_ids, boxes)
            new_boxes = self._add_persons(rows, boxes, start)
        self.duplicate_track_ids = track_ids[~is_unique].tolist()

        identities, present_rows = self.identities, rows[is_unique]
        identities.track_ids[present_rows] = track_ids[is_unique]
        identities.is_track_valid[present_rows] = True
        identities.boxes[present_rows] = boxes[is_unique]
        identities.absent_seconds += end - start
        identities.absent_seconds[present_rows] = 0
        return Assignment(rows, is_unique, new_boxes)

    def find_expired(self) -> np.ndarray:
        """Return a (P,) mask: absent for over EXPIRY_SECONDS, or beyond MAX_ABSENT_PERSONS."""
        absent_seconds = self.identities.absent_seconds
        is_expired = absent_seconds > EXPIRY_SECONDS
        if (excess := np.count_nonzero(absent_seconds) - MAX_ABSENT_PERSONS) > 0:
            is_expired[np.argsort(-absent_seconds, kind="stable")[:excess]] = True
        return is_expired

    def _match_track_ids(self, track_ids: np.ndarray) -> np.ndarray:
        valid_rows = np.flatnonzero(self.identities.is_track_valid)
        valid_ids = self.identities.track_ids[valid_rows]
        row_by_id = dict(zip(valid_ids.tolist(), valid_rows.tolist(), strict=True))
        return np.array([row_by_id.pop(key, _UNASSIGNED) for key in track_ids.tolist()], np.intp)

    def _unassign_id_switches(
        self, rows: np.ndarray, boxes: np.ndarray, is_stationary: np.ndarray
    ) -> None:
        """Unassign a stationary person's track if its box jumped: it now follows someone else."""
        candidates = np.flatnonzero((rows != _UNASSIGNED) & is_stationary[rows])
        overlaps = compute_iou(self.identities.boxes[rows[candidates]], boxes[candidates])
        switched = candidates[overlaps < MIN_MATCH_IOU]
        self.identities.is_track_valid[rows[switched]] = False
        rows[switched] = _UNASSIGNED

    def _match_lost_persons(self, rows: np.ndarray, boxes: np.ndarray) -> None:
        """Greedily match unassigned tracks with absent persons by IoU, weighted by recency."""
        unassigned = np.flatnonzero(rows == _UNASSIGNED)
        lost_rows = np.setdiff1d(np.arange(len(self)), rows, assume_unique=True)
        affinity = compute_iou(boxes[unassigned, None], self.identities.boxes[lost_rows])
        affinity[affinity < MIN_MATCH_IOU] = 0
        affinity /= 1 + self.identities.absent_seconds[lost_rows] / EXPIRY_SECONDS
        while affinity.any():
            track_index, lost_index = np.unravel_index(affinity.argmax(), affinity.shape)
            rows[unassigned[track_index]] = lost_rows[lost_index]
            affinity[track_index] = affinity[:, lost_index] = 0

    def _suppress_duplicates(
        self, rows: np.ndarray, track_ids: np.ndarray, boxes: np.ndarray
    ) -> np.ndarray:
        """Suppress, for one span, each new track that overlaps an assigned one.

        The span in which the tracker replaces an ID contains both IDs. Returns `is_unique`.
        """
        is_unique = np.ones(len(rows), bool)
        for index in np.flatnonzero(rows == _UNASSIGNED):
            assigned = np.flatnonzero(rows != _UNASSIGNED)
            overlaps = compute_iou(boxes[index], boxes[assigned])
            was_suppressed = track_ids[index] in self.duplicate_track_ids
            if not was_suppressed and (overlaps > DUPLICATE_IOU).any():
                is_unique[index] = False
                rows[index] = rows[assigned[overlaps.argmax()]]
        return is_unique

    def _add_persons(self, rows: np.ndarray, boxes: np.ndarray, time: float) -> np.ndarray:
        """Append a person for each unassigned track, and return their boxes."""
        unassigned = np.flatnonzero(rows == _UNASSIGNED)
        new_boxes = boxes[unassigned]
        if len(unassigned):
            rows[unassigned] = len(self) + np.arange(len(unassigned))
            self.identities.append_rows(Identities.from_boxes(new_boxes, self.next_person_id, time))
            self.next_person_id += len(unassigned)
        return new_boxes
