"""Resource usage and latency of a running service."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

TOOLS_DIRECTORY = Path(__file__).resolve().parent.parent / ".tools"


def use_tools() -> None:
    """Point PATH and CLASSPULSE_MODELS_DIR at what `make test` has installed in .tools."""
    os.environ["PATH"] = f"{TOOLS_DIRECTORY / 'bin'}{os.pathsep}{os.environ['PATH']}"
    os.environ.setdefault("CLASSPULSE_MODELS_DIR", str(TOOLS_DIRECTORY / "models"))


def measure_usage(processes: list[psutil.Process]) -> Counter:
    """Sum `memory` (PSS) and `anonymous` in bytes, `cpu` in seconds, and open `descriptors`."""
    total: Counter = Counter()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_full_info()
            total["memory"] += memory.pss
            total["anonymous"] += memory.rss - memory.shared
            total["cpu"] += sum(process.cpu_times()[:2])
            total["descriptors"] += process.num_fds()
    return total


def read_samples(service) -> list:
    text = service.http.get("/metrics").raise_for_status().text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def read_latency_buckets(service) -> dict[float, float]:
    """Return the end-to-end latency histogram: cumulative counts by upper bound in seconds."""
    return {
        float(sample.labels["le"]): sample.value
        for sample in read_samples(service)
        if sample.name == "classpulse_stage_latency_seconds_bucket"
        and sample.labels["stage"] == "end_to_end"
    }


def compute_p95_bound(before: dict[float, float], after: dict[float, float]) -> float | None:
    """Return the upper bound of the bucket with the 95th percentile between two histograms."""
    counts = {bound: after[bound] - before[bound] for bound in after}
    total = max(counts.values())
    return min(bound for bound in counts if counts[bound] >= 0.95 * total) if total else None
