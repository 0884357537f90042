"""Lag and CPU from the windows stream on, for simulated rooms of 40 students.

    python -m benchmarks.rooms 10 100 --seconds 60

This process holds the cameras' leases and publishes a prepared lesson's windows in real time, so
the service does no ingest. There is no peer: no other tool has such a stream.
"""

import json
import tempfile
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import click
import psutil

from benchmarks.service_metrics import (
    compute_p95_bound,
    measure_usage,
    read_latency_buckets,
    read_samples,
    use_tools,
)
from classpulse.cluster.local.redis_server import PrivateRedis
from classpulse.schemas.settings import Settings
from classpulse.store import Store
from classpulse.training.data.observations import build_windows
from classpulse.training.simulator import Classroom
from tests.service.harness import ServiceProcess
from tests.service.samples import add_leased_camera

WARM_UP_SECONDS = 10
SECRET_KEY = "a key for the benchmark only"


def publish_windows(store: Store, origins: list, windows: list, start: int, seconds: range) -> None:
    """Publish one message per origin and second in real time, staggered within each second."""
    for second in seconds:
        for index, origin in enumerate(origins):
            time.sleep(max(0, start + second + 1 + index / len(origins) - time.time()))
            message = windows[second + index % 20]
            span = message.span
            span.origin, span.seq, span.received = origin, second, time.time()
            span.start, span.end = start + second, start + second + 1
            store.streams.publish_window(message)


def measure_load(room_count: int, seconds: int, windows: list) -> dict:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis = PrivateRedis(directory / "redis")
        stack.callback(redis.stop)
        redis.ensure_running()
        store_settings = {"redis_url": redis.url, "secret_key": SECRET_KEY}
        store = Store(Settings(**store_settings))
        store.check_format()
        origins = [
            add_leased_camera(store, f"camera-{index}", f"room-{index}")
            for index in range(room_count)
        ]
        store.leases.claim_cameras(
            "first", {origin.camera: origin.epoch for origin in origins}, 3600
        )
        service = stack.enter_context(ServiceProcess(directory, **store_settings))
        start = int(time.time())
        publish_windows(store, origins, windows, start, range(WARM_UP_SECONDS))
        processes = [*service.list_processes(), psutil.Process(redis.process.pid)]
        before = read_latency_buckets(service)
        usage_before, start_time = measure_usage(processes), time.time()
        measured_seconds = range(WARM_UP_SECONDS, WARM_UP_SECONDS + seconds)
        publish_windows(store, origins, windows, start, measured_seconds)
        usage_after, elapsed = measure_usage(processes), time.time() - start_time
        after = read_latency_buckets(service)
        loss_samples = [
            sample
            for sample in read_samples(service)
            if sample.name == "classpulse_messages_lost_total"
        ]
        return {
            "rooms": room_count,
            "messages_aggregated": max(after.values()) - max(before.values()),
            "messages_lost": sum(sample.value for sample in loss_samples),
            "p95_lag_at_most_seconds": compute_p95_bound(before, after),
            "cores_used": round((usage_after["cpu"] - usage_before["cpu"]) / elapsed, 2),
            "pss_gb": round(usage_after["memory"] / 1e9, 2),
            "redis_mb": round(store.get_memory_usage()[0] / 1e6, 1),
            "message_kb": round(len(windows[-1].pack()) / 1e3, 1),
        }


@click.command(help=__doc__)
@click.argument("rooms", nargs=-1, type=click.IntRange(1), required=True)
@click.option("--seconds", default=60, show_default=True)
def main(rooms: tuple[int, ...], seconds: int) -> None:
    use_tools()
    frames = Classroom(seed=2000, students=40).frames(start=0)
    windows = build_windows(islice(frames, 5 * (WARM_UP_SECONDS + seconds + 25)))
    for count in rooms:
        click.echo(json.dumps(measure_load(count, seconds, windows)))


if __name__ == "__main__":
    main()
