"""Read rooms, lessons and intervals from the store, and apply lesson stages to the results."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator

from classpulse.analytics.stages import apply_stage_to_snapshot, apply_stages, fill_gaps
from classpulse.schemas.api.access import Access
from classpulse.schemas.api.cameras import Camera
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.api.lessons import Lesson
from classpulse.schemas.api.rooms import Room
from classpulse.schemas.errors import NotFoundError
from classpulse.schemas.pipeline.skeleton import SIMULATED
from classpulse.schemas.teaching import Teaching
from classpulse.store import Overview, Store

_MAX_INTERVAL_SECONDS = 3600
PENDING_INTERVAL_SECONDS = 120
"""For this long after its end, a missing interval may still be stored."""


class RoomQueries:
    def __init__(self, store: Store, teaching: Teaching) -> None:
        self.store = store
        self.teaching = teaching

    def require_room(self, room: str) -> None:
        """Raise `NotFoundError` unless `room` has a camera, a lesson or an interval."""
        if not self.store.has_room(room):
            raise NotFoundError("There is no room with this name.")

    def get_accessible_lesson(self, lesson_id: str, access: Access) -> Lesson:
        """A lesson outside the rooms of `access` raises the same error as an unknown ID."""
        lesson = self.store.lessons.get_lesson(lesson_id)
        if not access.can_access_room(lesson.room):
            raise NotFoundError("There is no lesson with this id.")
        return lesson

    def describe_rooms(self, overview: Overview) -> list[Room]:
        """Return each room of `overview` with its latest interval and current counts."""
        cameras_by_room: dict[str, list[Camera]] = defaultdict(list)
        for camera in overview.cameras:
            cameras_by_room[camera.room].append(camera)
        names = list(overview.schedules)
        latest_intervals = self.store.history.get_latest_intervals(names)
        snapshots = self.store.rooms.get_snapshots(names)
        rooms = []
        for name, latest, snapshot in zip(names, latest_intervals, snapshots, strict=True):
            cameras, schedule = cameras_by_room[name], overview.schedules[name]
            is_simulated = any(camera.simulated for camera in cameras)
            if latest is not None:
                is_simulated |= SIMULATED in latest.flags
                latest = next(apply_stages([latest], schedule.recent_lessons, self.teaching))
            rooms.append(
                Room(
                    **dict(schedule.options),
                    room=name,
                    cameras=[camera.id for camera in cameras],
                    states=[camera.state for camera in cameras],
                    simulated=is_simulated,
                    latest=latest,
                    now=apply_stage_to_snapshot(snapshot, schedule.running_lesson, self.teaching),
                    lesson=schedule.running_lesson,
                )
            )
        return rooms

    def iter_intervals(
        self, room: str, start: float = 0, end: float = math.inf
    ) -> Iterator[Interval]:
        """Return the intervals that begin in [`start`, `end`), oldest first."""
        # `apply_stages` needs the preceding interval to compute the first one.
        scan_start = self._find_preceding_start(room, start)
        lessons = self.store.lessons.list_overlapping(room, scan_start, end + _MAX_INTERVAL_SECONDS)
        stored_intervals = self.store.history.scan_intervals(room, scan_start, end)
        intervals = apply_stages(stored_intervals, lessons, self.teaching)
        return (interval for interval in intervals if interval.start >= start)

    def list_lesson_intervals(self, lesson: Lesson) -> list[Interval]:
        """Return the lesson's intervals, clipped to its first and last second.

        Time without a stored interval is uncovered, unless its interval may still be open.
        """
        history, room = self.store.history, lesson.room
        # The first interval may begin before the lesson, and `apply_stages` needs the one before.
        scan_start = self._find_preceding_start(
            room, self._find_preceding_start(room, lesson.start)
        )
        stored = list(history.scan_intervals(room, scan_start, lesson.end))
        if not stored or stored[-1].end <= lesson.start:
            return []
        open_seconds = stored[-1].end - stored[-1].start + PENDING_INTERVAL_SECONDS
        is_complete = time.time() > lesson.end + open_seconds
        filled = fill_gaps(
            stored, lesson.start, lesson.end if is_complete else min(lesson.end, stored[-1].end)
        )
        lessons = self.store.lessons.list_overlapping(room, scan_start, lesson.end)
        return list(apply_stages(filled, lessons, self.teaching, lesson.start, lesson.end))

    def _find_preceding_start(self, room: str, timestamp: float) -> float:
        """Return the start of the last interval before `timestamp`, or `timestamp` if none."""
        preceding = self.store.history.get_last_before(room, timestamp)
        return preceding.start if preceding else timestamp
