"""Seconds until `--help` has printed and until `up` is ready, beside ultralytics' `yolo help`.

    python -m benchmarks.startup

Medians, after one run that warms the caches. benchmarks/analyze.py times the first frame.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import classpulse  # noqa: F401  (disables the libraries' telemetry)
from benchmarks.service_metrics import use_tools
from tests.service.harness import ServiceProcess


def time_command(name: str, *arguments: str) -> float:
    start_time = time.perf_counter()
    program = Path(sys.executable).with_name(name)
    subprocess.run([program, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start_time


def time_service_start() -> float:
    start_time = time.perf_counter()
    with tempfile.TemporaryDirectory() as directory, ServiceProcess(Path(directory)) as service:
        service.http.get("/readyz").raise_for_status()
        return time.perf_counter() - start_time


def measure_median(run: Callable[[], float], run_count: int) -> float:
    return statistics.median([run() for _ in range(run_count + 1)][1:])


if __name__ == "__main__":
    use_tools()
    help_seconds = measure_median(lambda: time_command("classpulse", "--help"), 5)
    print(f"classpulse --help  {help_seconds:.2f}")
    print(f"yolo help          {measure_median(lambda: time_command('yolo', 'help'), 3):.2f}")
    print(f"classpulse up      {measure_median(time_service_start, 2):.1f}")
