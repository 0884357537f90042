"""Aggregates the predictions of a room's cameras into intervals, using event time only."""

import math
import zlib
from collections.abc import Callable, Collection, Sequence

import numpy as np

from classpulse.analytics.counting.camera_counter import CameraCounter, TrackPrediction
from classpulse.analytics.counting.instances import Instance, SegmentSmoother
from classpulse.analytics.counting.room_timeline import (
    LastReport,
    add_instances,
    build_timeline,
    get_covered_durations,
)
from classpulse.analytics.counting.span_counts import ClosedSpans, SpanHistory
from classpulse.analytics.counting.state import dump_camera, load_camera, pack_state, unpack_state
from classpulse.analytics.timeline import FLAG, encode_timeline, sum_timeline
from classpulse.schemas.api.intervals import (
    CAMERA_CHANGED,
    MIN_READABLE_SHARE,
    Interval,
    Snapshot,
    has_image_fault,
)
from classpulse.schemas.behaviors import OTHER
from classpulse.schemas.pipeline.messages import PredictionMessage, UndecodableError
from classpulse.schemas.settings import Settings

MAX_CAMERA_LAG_SECONDS = 600  # a camera further behind the newest does not delay the watermark
MAX_SNAPSHOT_AGE_SECONDS = 3
CAMERA_SWITCH_RATIO = 1.2  # the gain in observed time needed to replace an area's active camera
MAX_EMPTY_INTERVALS = 2880  # of a longer gap, only this many final intervals are emitted
MIN_INTERVAL_SECONDS = 1e-3


class RoomAggregator:
    """Call `add_message`, then collect intervals with `advance_watermark(aggregator.watermark)`.

    `start` is the start of the first interval: 0 for a file. By default it is taken from the first
    message or watermark. With `withhold`, seconds with fewer than `settings.min_students` students
    have no behaviour metrics. `is_live` shortens the wait for undecided roles and instances.
    """

    def __init__(
        self,
        room: str,
        labels: Sequence[str],
        settings: Settings,
        *,
        withhold: bool,
        start: float | None = None,
        is_live: bool = True,
    ) -> None:
        self.room = room
        self.behaviors = [label for label in labels if label != OTHER]
        self.settings = settings
        self.min_students = settings.min_students if withhold else 0
        self.is_live = is_live
        self.settle_seconds = SegmentSmoother(self.behaviors, settings).settle_seconds
        """The delay until a span's instances are final. `watermark` includes it."""
        self.closed_until = None if start is None else self._align_time(start)
        self.late_message_count = 0
        """Messages that arrived after their interval had closed."""
        self.on_instance: Callable[[Instance], None] = lambda instance: None
        """Called with each counted instance when its last interval closes."""
        self.on_final_rows: Callable[[SpanHistory], None] = lambda rows: None
        """Called with a camera's person rows, in time order, once they cannot change."""
        self.pending_flags: list[str] = []
        """Added to the next interval."""
        self._has_closed_interval = start is not None
        self._cameras: dict[str, CameraCounter] = {}
        self._active_cameras: dict[str, str] = {}  # by area
        self._configured_cameras: Collection[str] = ()
        self._configured_areas: Collection[str] = ()
        self._last_report = LastReport()

    def add_message(self, message: PredictionMessage) -> list[TrackPrediction]:
        """Count one message. A repeated, superseded or late one is ignored and returns []."""
        span = message.span
        camera = self._cameras.get(span.origin.camera)
        if camera is None:
            camera = CameraCounter(self.behaviors, self.settings)
            self._cameras[span.origin.camera] = camera
        if not camera.accept_span(span):
            return []
        # The spans of two lease holders may overlap; count that time once.
        start = span.get_start_after(camera.progress.end)
        if start >= span.end:
            return []
        if self.closed_until is None or (
            start < self.closed_until and not self._has_closed_interval
        ):
            self.closed_until = self._align_time(start)
        if start < self.closed_until:
            self.late_message_count += 1
            return []
        predictions = camera.count_message(message, start)
        self.on_final_rows(camera.span_counts.finalize_rows(camera.get_final_time(self.is_live)))
        return predictions

    @property
    def has_cameras(self) -> bool:
        return bool(self._cameras)

    @property
    def watermark(self) -> float:
        """The time before which all counts are final; -inf without messages."""
        return self.get_watermark(-math.inf)

    def get_watermark(self, idle_time: float) -> float:
        """Return the watermark, given that no more messages from before `idle_time` will arrive.

        It waits for every camera, except those whose last message is in a closed interval.
        """
        cameras, idle_watermark = self._cameras.values(), idle_time - self.settle_seconds
        closed_until = -math.inf if self.closed_until is None else self.closed_until
        times = [
            camera.get_final_time(self.is_live) if end >= idle_time else idle_watermark
            for camera in cameras
            if (end := camera.progress.end) > closed_until
        ]
        if not self._has_closed_interval and {*self._configured_cameras} - self._cameras.keys():
            times.append(idle_watermark)
        watermark = min(times, default=idle_watermark)
        if len({*self._configured_cameras, *self._cameras}) > 1:
            newest_end = max((camera.progress.end for camera in cameras), default=-math.inf)
            return max(watermark, newest_end - MAX_CAMERA_LAG_SECONDS)
        return watermark

    def advance_watermark(self, watermark: float) -> list[Interval]:
        """Close the intervals that end at or before `watermark`, including uncovered ones."""
        if not math.isfinite(watermark):
            return []
        if self.closed_until is None:
            self.closed_until = self._align_time(watermark)
        length = self.settings.interval_seconds
        intervals = []
        while (end := self._align_time(self.closed_until) + length) <= watermark:
            pending = [camera.span_counts.spans for camera in self._cameras.values()]
            next_start = min([watermark, *(float(spans[0, 0]) for spans in pending if len(spans))])
            earliest_start = self._align_time(next_start) - MAX_EMPTY_INTERVALS * length
            if earliest_start > self.closed_until:
                self.closed_until = earliest_start
            else:
                intervals.append(self._close_interval(self.closed_until, end))
        return intervals

    def finish_intervals(self, end: float) -> list[Interval]:
        """At the end of the source, end all instances and close all time up to exactly `end`."""
        for camera in self._cameras.values():
            camera.end_all_instances()
        if self.closed_until is None:
            self.closed_until = self._align_time(end)
        intervals = self.advance_watermark(end)
        if end - self.closed_until > MIN_INTERVAL_SECONDS:
            intervals.append(self._close_interval(self.closed_until, end))
        return intervals

    def get_snapshot(self) -> Snapshot | None:
        """Return the latest counts, from the camera with the most students in each area."""
        newest_end = max((camera.progress.end for camera in self._cameras.values()), default=0)
        area_counts: dict[str, np.ndarray] = {}  # rows: students per category, unreadable students
        for camera in self._cameras.values():
            progress, counts = camera.progress, camera.span_counts
            is_recent = progress.end > newest_end - MAX_SNAPSHOT_AGE_SECONDS
            if is_recent and counts.flags and not has_image_fault(counts.flags[-1]):
                latest = np.stack([counts.category_counts[-1, :-1], counts.unreadable_counts[-1]])
                best = area_counts.get(progress.area, latest)
                area_counts[progress.area] = max(best, latest, key=lambda rows: rows[0].sum())
        if not area_counts:
            return None
        totals, unreadable_counts = np.sum([*area_counts.values()], axis=0).tolist()
        if 0 < (students := sum(totals)) < self.min_students:
            return Snapshot(t=newest_end, students=students, counts=None)
        behavior_counts = {
            name: total if students - unreadable >= MIN_READABLE_SHARE * students else None
            for name, total, unreadable in zip(
                self.behaviors, totals, unreadable_counts, strict=False
            )
        }
        return Snapshot(t=newest_end, students=students, counts=behavior_counts)

    def configure_cameras(self, camera_ids: Collection[str], areas: Collection[str] = ()) -> None:
        """Set the room's running cameras, and the areas of all its cameras, if they are known.

        Any other camera is removed once it has no span in an open interval. An area in `areas`
        counts towards the coverage even if it has never sent a message.
        """
        self._configured_cameras, self._configured_areas = camera_ids, areas
        self._cameras = {
            camera_id: camera
            for camera_id, camera in self._cameras.items()
            if len(camera.span_counts.spans)
            or (camera_id in camera_ids and (not areas or camera.progress.area in areas))
        }

    def dump_state(self) -> bytes:
        return pack_state(
            {
                "behaviors": self.behaviors,
                "closed_until": self.closed_until,
                "has_closed_interval": self._has_closed_interval,
                "late_message_count": self.late_message_count,
                "active_cameras": self._active_cameras,
                "last_report": vars(self._last_report),
                "pending_flags": self.pending_flags,
                "cameras": {key: dump_camera(camera) for key, camera in self._cameras.items()},
            }
        )

    def restore_state(self, data: bytes) -> None:
        """Resume from a `dump_state` result, which may have had other labels or settings.

        Raises UndecodableError, and changes nothing, if `data` cannot be decoded.
        """
        try:
            fields = unpack_state(data)
            cameras = {
                camera_id: load_camera(camera, fields["behaviors"], self.behaviors, self.settings)
                for camera_id, camera in fields["cameras"].items()
            }
            progress = fields["closed_until"], fields["has_closed_interval"]
            selection = fields["active_cameras"], LastReport(**fields["last_report"])
            pending_flags = fields["pending_flags"]
            late_message_count = fields["late_message_count"]
        except (ValueError, TypeError, LookupError, zlib.error) as error:
            raise UndecodableError(f"cannot decode the aggregator state: {error}") from error
        self._cameras, self.late_message_count = cameras, late_message_count
        self.closed_until, self._has_closed_interval = progress
        self._active_cameras, self._last_report = selection
        self.pending_flags = pending_flags

    def _align_time(self, time: float) -> float:
        """Round `time` down to an interval boundary."""
        return float(time // self.settings.interval_seconds * self.settings.interval_seconds)

    def _close_interval(self, start: float, end: float) -> Interval:
        selected = self._close_cameras(end)
        for area in selected:
            for instance in area.ended_instances:
                self.on_instance(instance)
        area_count = len({*self._active_cameras, *self._configured_areas})
        timeline = build_timeline(
            selected, area_count, start, end, self.behaviors, self.min_students
        )
        instances = [instance for area in selected for instance in area.instances]
        self._last_report = add_instances(
            timeline, instances, start, self._last_report, CAMERA_CHANGED in self.pending_flags
        )
        timeline |= {FLAG + flag: np.ones(math.ceil(end - start)) for flag in self.pending_flags}
        interval = sum_timeline(self.room, start, end, self.behaviors, timeline)
        if timeline:
            interval.timeline = encode_timeline(timeline)
        self.closed_until, self._has_closed_interval, self.pending_flags = end, True, []
        return interval

    def _close_cameras(self, end: float) -> list[ClosedSpans]:
        """Close every camera's spans up to `end`, and return those of each area's active camera."""
        areas: dict[str, dict[str, ClosedSpans]] = {}
        for key, camera in sorted(self._cameras.items()):
            self.on_final_rows(camera.span_counts.finalize_rows(end))
            areas.setdefault(camera.progress.area, {})[key] = camera.close_interval(end)
        self._active_cameras = {area: self._select_camera(area, areas[area]) for area in areas}
        return [areas[area][key] for area, key in self._active_cameras.items()]

    def _select_camera(self, area: str, camera_spans: dict[str, ClosedSpans]) -> str:
        """Select the camera with the most covered and student time, with hysteresis."""
        observed_seconds = {
            camera_id: get_covered_durations(spans)
            @ (1 + spans.category_counts[:, :-1].sum(axis=1))
            for camera_id, spans in camera_spans.items()
        }
        best = max(observed_seconds, key=observed_seconds.__getitem__)
        active = self._active_cameras.get(area)
        if active in observed_seconds and (
            observed_seconds[best] <= CAMERA_SWITCH_RATIO * observed_seconds[active]
        ):
            return active
        if active is not None and observed_seconds[best]:
            self.pending_flags.append(CAMERA_CHANGED)
        return best
