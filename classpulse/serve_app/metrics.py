"""Prometheus metrics. Each scrape reads Redis, so all replicas report the same values."""

import time
from collections.abc import Iterator
from itertools import accumulate
from typing import get_args

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from classpulse.schemas.api.access import Access
from classpulse.schemas.api.cameras import Camera, State
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.api.rooms import Room
from classpulse.schemas.pipeline import histograms
from classpulse.serve_app.room_queries import RoomQueries
from classpulse.store import Overview, Store
from classpulse.store.persistence import get_persistence_status

MAX_CLOSE_DELAY_SECONDS = 75
"""A room's latest interval is stale once the next interval is overdue by more than this."""


def render_metrics(queries: RoomQueries, access: Access) -> bytes:
    """Return the metrics that `access` may read, in Prometheus text format."""
    registry = CollectorRegistry()
    registry.register(_StoreCollector(queries, access))
    return generate_latest(registry)


class _StoreCollector(Collector):
    def __init__(self, queries: RoomQueries, access: Access) -> None:
        self._queries = queries
        self._access = access

    def collect(self) -> Iterator[Metric]:
        store = self._queries.store
        overview = store.read_overview(self._access.can_access_room)
        yield from _collect_camera_metrics(overview.cameras)
        yield _collect_timetable_ends(overview)
        yield from _collect_room_metrics(self._queries.describe_rooms(overview))
        if self._access.rooms is None:
            yield from _collect_stream_metrics(store)
            yield from _collect_service_metrics(store)
            yield from _collect_stage_histograms(store)


def _create_gauge(name: str, help_text: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"classpulse_{name}", help_text, labels=labels)


def _create_counter(name: str, help_text: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"classpulse_{name}", help_text, labels=labels)


def _collect_camera_metrics(cameras: list[Camera]) -> list[Metric]:
    state = _create_gauge("camera_state", "1 for the current state.", "camera", "room", "state")
    frames = _create_counter("camera_frames", "Frames, by outcome.", "camera", "room", "outcome")
    for camera in cameras:
        for state_name in get_args(State):
            state.add_metric([camera.id, camera.room, state_name], camera.state == state_name)
        for outcome, frame_count in camera.frames:
            frames.add_metric([camera.id, camera.room, outcome], frame_count)
    return [state, frames]


def _collect_timetable_ends(overview: Overview) -> Metric:
    gauge = _create_gauge(
        "room_timetable_end_timestamp_seconds", "End of the timetable's last lesson.", "room"
    )
    for room in sorted({camera.room for camera in overview.cameras if not camera.paused}):
        if end := overview.schedules[room].options.timetable_until:
            gauge.add_metric([room], end)
    return gauge


def _collect_room_metrics(rooms: list[Room]) -> list[Metric]:
    """Report each room's latest interval. Stale intervals and null values have no sample."""
    coverage = _create_gauge("room_coverage", "Share of the interval that was analysed.", "room")
    students = _create_gauge("room_students", "Mean head count.", "room")
    time_share = _create_gauge(
        "room_time_share", "Share of observed student time.", "room", "behavior"
    )
    proportion = _create_gauge("room_proportion", "Share of instances.", "room", "behavior")
    profile = _create_gauge("room_profile", "The activity profile.", "room", "component")
    participation = _create_gauge("room_participation", "Points per student and minute.", "room")
    companion_share = _create_gauge(
        "room_companion_share", "Share of student or teacher time.", "room", "companion", "name"
    )
    for room in rooms:
        interval = room.latest
        if interval is None or _is_stale(interval):
            continue
        for family, value in (
            (coverage, interval.coverage),
            (students, interval.students),
            (participation, interval.participation),
        ):
            if value is not None:
                family.add_metric([room.room], value)
        for family, values in (
            (time_share, interval.time_share),
            (proportion, interval.proportions),
            (profile, interval.profile),
        ):
            for name, value in dict(values or {}).items():
                if value is not None:
                    family.add_metric([room.room, name], value)
        for companion, name, share in _compute_companion_shares(interval):
            companion_share.add_metric([room.room, companion, name], share)
    return [coverage, students, time_share, proportion, profile, participation, companion_share]


def _is_stale(interval: Interval) -> bool:
    next_interval_end = interval.end + (interval.end - interval.start)
    return time.time() > next_interval_end + MAX_CLOSE_DELAY_SECONDS


def _compute_companion_shares(interval: Interval) -> Iterator[tuple[str, str, float]]:
    """Yield (companion, class name, share of student or teacher time)."""
    gestures, teacher = interval.gestures, interval.teacher
    durations = [
        ("activities", interval.activities, interval.reported_seconds),
        ("gestures", gestures and gestures.seconds, interval.reported_seconds),
    ]
    if teacher:
        stance = teacher.model_dump(include={"facing_class", "gesturing", "near_students"})
        durations.append(("teacher", teacher.behaviors | stance, teacher.seconds))
    for companion, seconds_by_class, total_seconds in durations:
        if seconds_by_class and total_seconds:
            for name, seconds in seconds_by_class.items():
                yield companion, name, seconds / total_seconds


def _collect_stream_metrics(store: Store) -> list[Metric]:
    pending = _create_gauge("stream_messages", "Pending messages.", "stream", "shard")
    lag = _create_gauge(
        "stream_lag_seconds", "Age of the oldest pending message.", "stream", "shard"
    )
    lost = _create_counter("messages_lost", "Messages that never took effect.", "stream", "cause")
    for shard_index, backlogs in enumerate(store.streams.list_backlogs()):
        for stream, backlog in backlogs.items():
            pending.add_metric([stream, str(shard_index)], backlog.message_count)
            lag.add_metric([stream, str(shard_index)], backlog.age_seconds)
    for labels, loss_count in store.streams.get_loss_counts().items():
        lost.add_metric(labels, loss_count)
    return [pending, lag, lost]


def _collect_service_metrics(store: Store) -> Iterator[Metric]:
    used_bytes, limit_bytes = store.get_memory_usage()
    persistence = get_persistence_status(store.redis)
    for name, help_text, value in (
        ("ready", "1 while the stream consumers are running.", store.is_ready()),
        ("redis_used_bytes", "Memory used by Redis.", used_bytes),
        ("redis_limit_bytes", "Redis's maxmemory, or its host's memory if unset.", limit_bytes),
        ("redis_write_failing", "1 if Redis cannot write its file.", persistence.has_write_error),
        ("redis_rewrite_failing", "1 if the last rewrite failed.", persistence.has_rewrite_error),
    ):
        gauge = _create_gauge(name, help_text)
        gauge.add_metric([], value)
        yield gauge


def _collect_stage_histograms(store: Store) -> Iterator[Metric]:
    counts = store.get_timings()
    for name, bounds in histograms.BUCKET_BOUNDS.items():
        family = HistogramMetricFamily(f"classpulse_stage_{name}", "By stage.", labels=["stage"])
        bucket_labels = [*(str(float(bound)) for bound in bounds), "+Inf"]
        for stage in histograms.STAGES[name]:
            cumulative_counts = accumulate(
                counts[f"{name}:{stage}:{index}"] for index in range(len(bucket_labels))
            )
            buckets = list(zip(bucket_labels, cumulative_counts, strict=True))
            family.add_metric(
                [stage], buckets, counts[f"{name}:{stage}:sum"] / histograms.SUM_SCALE
            )
        yield family
