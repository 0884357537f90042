"""Assigns the teacher role: by the camera's teacher zone, or else to one person who roams.

A person is roaming while standing away from their seat. The seat is the box in which they sat, or
their first box until they sit. Masks are (persons,), and boxes are x1 y1 x2 y2.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from classpulse.perception.tracking.person_registry import Identities
from classpulse.perception.tracking.person_table import PersonTable
from classpulse.schemas.boxes import compute_box_centers, is_center_in_polygons

TEACHER_SECONDS = 30  # roaming time that makes a person the teacher
MAX_ROAMING_SECONDS = 2 * TEACHER_SECONDS
ROAMING_TOLERANCE_SECONDS = 0.5
RETURN_SECONDS = 2  # replaces TEACHER_SECONDS for a person who appears while the teacher is lost
LOST_TIMEOUT_SECONDS = 60
HANDOVER_OVERLAP_SECONDS = 1  # the teacher's new track may start this long before the old one ends
MAX_ROAMING_SHARE = 1 / 3
CONFIRMED_SEAT_SECONDS = 10
TENTATIVE_SEAT_SECONDS = 2
MAX_SEAT_SECONDS = 3 * CONFIRMED_SEAT_SECONDS
SEAT_DECAY_RATE = 4  # seconds of seat evidence lost per second of sitting elsewhere
MAX_ENTRY_SECONDS = 5  # a person who roams this soon after appearing has roamed since then
MAX_TRACK_GAP_SECONDS = 10  # between two tracks of a teacher who is not yet recognised
MIN_RISE_SHARE = 0.15  # of the seat box's height


@dataclass
class Roles(PersonTable):
    is_teacher: np.ndarray
    seat_boxes: np.ndarray
    """(persons, 4), in fractions of the frame."""
    seat_seconds: np.ndarray
    """Evidence that `seat_boxes` is a seat."""
    roaming_seconds: np.ndarray
    """Time spent roaming, less time spent sitting or at the seat."""
    roaming_start: np.ndarray
    """When the person began to roam; inf once they have settled at a seat."""
    sitting_seconds: np.ndarray
    """Time spent sitting since the person last stood."""

    @classmethod
    def from_boxes(cls, boxes: np.ndarray) -> Self:
        count = len(boxes)
        return cls(
            is_teacher=np.zeros(count, bool),
            seat_boxes=boxes.astype(np.float32),
            seat_seconds=np.zeros(count, np.float32),
            roaming_seconds=np.zeros(count, np.float32),
            roaming_start=np.full(count, np.inf, np.float64),
            sitting_seconds=np.zeros(count, np.float32),
        )


class TeacherDetector:
    def __init__(self) -> None:
        self.roles = Roles.from_boxes(np.zeros((0, 4)))
        self.teacher_last_seen: float | None = None
        """When a teacher was last present, in this scene or an earlier one."""

    def apply_zone(self, identities: Identities, zone: Sequence[tuple[float, float]]) -> np.ndarray:
        """Clear the inferred role, and return the mask of persons centred in `zone`."""
        self.roles.is_teacher[:] = False
        return is_center_in_polygons(identities.boxes, [zone])

    def update_roles(
        self, identities: Identities, is_standing: np.ndarray, start: float, end: float
    ) -> int | None:
        """Process one span, and return the row of the person who became the teacher in it."""
        roles, is_present, duration = self.roles, identities.is_present, end - start
        is_sitting = is_present & ~is_standing
        is_near_seat, is_at_seat = self._update_seats(
            identities.boxes, is_sitting, is_standing, duration
        )

        # If much of the class roams, as a choir does, only those who left their position qualify.
        max_roaming_count = max(1, MAX_ROAMING_SHARE * np.count_nonzero(is_present))
        is_roaming = is_standing & ~is_at_seat
        if np.count_nonzero(is_roaming) > max_roaming_count:
            is_roaming &= ~is_near_seat
            is_roaming &= np.count_nonzero(is_roaming) <= max_roaming_count
        is_entering = start - identities.first_seen <= MAX_ENTRY_SECONDS
        is_starting = is_roaming & np.isinf(roles.roaming_start)
        roles.roaming_start[is_starting] = np.where(is_entering, identities.first_seen, start)[
            is_starting
        ]
        change = duration * is_roaming - duration * (is_sitting | is_at_seat)
        roles.roaming_seconds[:] = np.clip(roles.roaming_seconds + change, 0, MAX_ROAMING_SECONDS)
        sitting_seconds = roles.sitting_seconds + duration * is_sitting
        roles.sitting_seconds[:] = np.where(is_standing, 0, sitting_seconds)
        is_settled = is_at_seat | (roles.sitting_seconds >= CONFIRMED_SEAT_SECONDS)
        roles.roaming_start[is_settled & (roles.roaming_seconds == 0)] = np.inf

        # A student who got the role at the board loses it on returning to their seat.
        roles.is_teacher &= ~(is_sitting & is_at_seat & (roles.sitting_seconds >= RETURN_SECONDS))
        row = self._select_new_teacher(identities, is_roaming, start)
        if row is not None:
            roles.is_teacher[:] = False
            roles.is_teacher[row] = True
        if (roles.is_teacher & is_present).any():
            self.teacher_last_seen = end
        return row

    def get_undecided_start(self, identities: Identities, max_absent_seconds: float) -> float:
        """Return the earliest time to which a teacher's role may yet be backdated, or inf."""
        if self._has_active_teacher(identities):
            return np.inf
        is_candidate = ~self.roles.is_teacher & np.isfinite(self.roles.roaming_start)
        if not (identities.absent_seconds[is_candidate] <= max_absent_seconds).any():
            return np.inf
        return float(self.roles.roaming_start[is_candidate].min())

    def find_earlier_tracks(self, identities: Identities, row: int, now: float) -> list[int]:
        """Return the rows of lost, seatless, roaming persons whom the teacher `row` succeeded."""
        roles, rows, first_seen = self.roles, [], identities.first_seen[row]
        is_lost = ~identities.is_present & np.isfinite(roles.roaming_start)
        lost_rows = np.flatnonzero(is_lost & (roles.seat_seconds < CONFIRMED_SEAT_SECONDS))
        if roles.roaming_start[row] > first_seen:
            return []
        for lost_row in lost_rows[identities.absent_seconds[lost_rows].argsort()].tolist():
            gap_seconds = first_seen - (now - float(identities.absent_seconds[lost_row]))
            if -HANDOVER_OVERLAP_SECONDS <= gap_seconds <= MAX_TRACK_GAP_SECONDS:
                rows.append(lost_row)
                first_seen = roles.roaming_start[lost_row]
        return rows

    def select_described_teacher(
        self, identities: Identities, rows: np.ndarray, is_teacher: np.ndarray, has_zone: bool
    ) -> int | None:
        """Return the index into `rows` of the person whom an interval's `teacher` describes.

        That is the tallest teacher or, without a teacher or a zone, the only roaming person,
        whose details count only if they become the teacher.
        """
        if is_teacher[rows].any():
            heights = identities.boxes[rows, 3] - identities.boxes[rows, 1]
            return int(np.where(is_teacher[rows], heights, -1).argmax())
        candidates = np.flatnonzero(np.isfinite(self.roles.roaming_start[rows]))
        return int(candidates[0]) if len(candidates) == 1 and not has_zone else None

    def _has_active_teacher(self, identities: Identities) -> bool:
        is_active = self.roles.is_teacher & (self.roles.sitting_seconds < TEACHER_SECONDS)
        return bool((is_active & identities.is_present).any())

    def _select_new_teacher(
        self, identities: Identities, is_roaming: np.ndarray, start: float
    ) -> int | None:
        roles, last_seen = self.roles, self.teacher_last_seen
        is_present_teacher = roles.is_teacher & identities.is_present
        if self._has_active_teacher(identities):
            return None
        required_seconds = np.full(len(is_roaming), TEACHER_SECONDS)
        if (
            not is_present_teacher.any()
            and last_seen is not None
            and start - last_seen < LOST_TIMEOUT_SECONDS
        ):
            is_newcomer = identities.first_seen >= last_seen - HANDOVER_OVERLAP_SECONDS
            required_seconds[is_newcomer] = RETURN_SECONDS
            # A person who was present beside the teacher does not inherit a briefly lost role.
            if start - last_seen < TEACHER_SECONDS:
                is_roaming = is_roaming & is_newcomer
        min_seconds = required_seconds - ROAMING_TOLERANCE_SECONDS
        is_qualified = is_roaming & (roles.roaming_seconds > min_seconds)
        if not is_qualified.any():
            return None
        return int(np.where(is_qualified, roles.roaming_seconds, -1).argmax())

    def _update_seats(
        self, boxes: np.ndarray, is_sitting: np.ndarray, is_standing: np.ndarray, duration: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return who is near their seat box, and for whom of those it is known to be a seat."""
        seat_boxes, seat_seconds = self.roles.seat_boxes, self.roles.seat_seconds
        is_student = ~self.roles.is_teacher
        seat_sizes = seat_boxes[:, 2:] - seat_boxes[:, :2]
        is_near = (
            np.abs(compute_box_centers(boxes) - compute_box_centers(seat_boxes)) <= seat_sizes
        ).all(axis=1)
        has_risen = seat_boxes[:, 1] - boxes[:, 1] > MIN_RISE_SHARE * seat_sizes[:, 1]
        is_confirmed = seat_seconds >= CONFIRMED_SEAT_SECONDS

        # Behind a lectern, predictions alternate while the box top stays level: that is no seat.
        is_doubtful = is_standing & is_near & ~has_risen & ~is_confirmed
        rate = (is_sitting & is_near) * 1 - (is_sitting & ~is_near) * SEAT_DECAY_RATE - is_doubtful
        seat_seconds[:] = np.clip(seat_seconds + duration * rate * is_student, 0, MAX_SEAT_SECONDS)
        has_moved = is_sitting & (seat_seconds == 0) & is_student
        seat_boxes[has_moved] = boxes[has_moved]
        is_seat = is_confirmed | (has_risen & (seat_seconds >= TENTATIVE_SEAT_SECONDS))
        return is_near, is_near & is_seat
