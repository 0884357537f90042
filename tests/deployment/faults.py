"""Fault injection into a local cluster, and an audit of its intervals against Redis's log."""

from collections import Counter, defaultdict
from contextlib import suppress

import httpx
import psutil

from classpulse.analytics.counting.aggregator import RoomAggregator
from classpulse.schemas.behaviors import LABELS
from classpulse.schemas.pipeline.messages import PredictionMessage, WindowMessage
from tests.service.harness import wait_until

PROCESS_TITLES = {
    **{
        component: f"{component.title()}Actor"
        for component in ("ingest", "perception", "buffer", "relay", "aggregator")
    },
    **{
        f"{component.lower()} replica": f"classpulse:{component}"
        for component in ("Api", "Classifier", "Supervisor")
    },
}
COMPONENTS = (*PROCESS_TITLES, "worker node", "redis", "everything")
MAX_RECOVERY_SECONDS = dict.fromkeys(COMPONENTS, 30) | {"everything": 60}


def kill_component(cluster, component, rng):
    """Send SIGKILL to a random instance of `component`, among the processes of `cluster`."""
    if component in PROCESS_TITLES:
        candidates = wait_until(
            lambda: sorted(
                cluster.find_processes(PROCESS_TITLES[component]), key=lambda process: process.pid
            )
        )
        with suppress(psutil.NoSuchProcess):
            rng.choice(candidates).kill()
        return
    busy_nodes = [
        node
        for name, node in cluster.nodes.items()
        if name != "head" and node.find_processes("Actor")
    ]
    if component != "redis":
        for node in (
            cluster.nodes.values() if component == "everything" else [rng.choice(busy_nodes)]
        ):
            node.kill()
    servers = {"redis": [cluster.redis], "everything": [cluster.redis, cluster.ray_state]}
    for server in servers.get(component, []):
        server.process.kill()
        server.process.wait()


def wait_for_results(cluster, since, timeout=240):
    """Wait until every room has a snapshot from over 1.5 s after `since` (Unix time)."""

    def has_recent_snapshots():
        cluster.restart_dead_processes()
        with suppress(httpx.HTTPError):
            rooms = cluster.http.get("/v1/rooms", timeout=3).raise_for_status().json()["items"]
            return all(room["now"] and room["now"]["t"] > since + 1.5 for room in rooms)

    wait_until(has_recent_snapshots, timeout)


def read_stream_messages(redis_directory):
    """Return the packed messages by stream name, from the XADD commands in the append-only file."""
    messages = defaultdict(list)
    (path,) = redis_directory.rglob("*.incr.aof")
    with path.open("rb") as file, suppress(ValueError):  # the last command may be truncated
        while (line := file.readline()).startswith(b"*"):
            command = [file.read(int(file.readline()[1:]) + 2)[:-2] for _ in range(int(line[1:]))]
            if command[0].upper() == b"XADD":
                messages[command[1].split(b":")[2].decode()].append(command[4])
    return messages


def count_spans(spans, room, end_time):
    """Count each (epoch, seq, start, end) among the spans of `room` that end by `end_time`."""
    return Counter(
        (span.origin.epoch, span.seq, span.start, span.end)
        for span in spans
        if span.origin.room == room and span.end <= end_time
    )


def sum_covered_seconds(span_counts, interval_seconds):
    """Return the length of the union of the spans, by interval start."""
    covered_seconds, covered_until = Counter(), 0
    for *_, start, end in sorted(span_counts):
        interval_start = start // interval_seconds * interval_seconds
        covered_seconds[interval_start] += max(end - max(start, covered_until), 0)
        covered_until = max(covered_until, end)
    return covered_seconds


def replay_predictions(predictions, room, settings, start_time, end_time):
    """Return the intervals of `room` from an aggregator that is never interrupted."""
    aggregator = RoomAggregator(room, LABELS, settings, withhold=True, start=start_time)
    intervals = []
    for message in predictions:
        if message.span.origin.room == room:
            aggregator.add_message(message)
            intervals += aggregator.advance_watermark(aggregator.watermark)
    return intervals + aggregator.advance_watermark(end_time)


def audit_intervals(histories, redis_directory, settings):
    """Check `histories` (intervals by room) against the streams in the append-only file.

    Returns the discrepancies, and the number of window messages that were checked.
    """
    streams = read_stream_messages(redis_directory)
    predictions = list(map(PredictionMessage.unpack, streams["verdicts"]))
    prediction_spans = [message.span for message in predictions]
    window_spans = [WindowMessage.unpack(packed).span for packed in streams["windows"]]
    faults, window_count, length = [], 0, settings.interval_seconds
    for room, intervals in histories.items():
        start_time, end_time = intervals[0]["start"], intervals[-1]["end"]
        expected_starts = list(range(int(start_time), int(end_time), length))
        if [interval["start"] for interval in intervals] != expected_starts:
            faults.append(f"{room}: an interval is missing or duplicated")
        span_counts = count_spans(window_spans, room, end_time)
        window_count += len(span_counts)
        if span_counts != count_spans(prediction_spans, room, end_time):
            faults.append(f"{room}: windows and predictions do not match one to one")
        covered_seconds = sum_covered_seconds(span_counts, length)
        replayed = replay_predictions(predictions, room, settings, start_time, end_time)
        for stored, expected in zip(intervals, replayed, strict=False):
            location = f"{room} at {stored['start']}"
            if abs(stored["coverage"] * length - covered_seconds[stored["start"]]) > 0.01:
                faults.append(f"{location}: coverage differs from that of the windows")
            person_seconds = stored["student_seconds"] + stored["teacher_seconds"]
            if abs(person_seconds - expected.student_seconds - expected.teacher_seconds) > 0.01:
                faults.append(f"{location}: person-seconds differ from those of the predictions")
    return faults, window_count
