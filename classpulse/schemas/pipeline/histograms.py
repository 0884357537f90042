"""Histograms stored as integer counters, so that those of several processes can be summed."""

from bisect import bisect_left
from collections import Counter

LATENCY = "latency_seconds"
BATCH_SIZE = "batch_size"
BUCKET_BOUNDS = {
    LATENCY: (0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.5, 2, 5, 15, 60),
    BATCH_SIZE: (1, 2, 4, 8, 16, 32, 64, 128),
}
STAGES = {
    LATENCY: ("decode", "detect", "classify", "streams", "end_to_end"),
    BATCH_SIZE: ("detect", "classify"),
}
SUM_SCALE = 1_000_000
"""Sums are stored as integers, multiplied by this factor."""


def record_observation(counts: Counter[str], histogram: str, stage: str, value: float) -> None:
    """Increment the bucket of `value` in `counts`, and add `value` to the sum."""
    counts[f"{histogram}:{stage}:{bisect_left(BUCKET_BOUNDS[histogram], value)}"] += 1
    counts[f"{histogram}:{stage}:sum"] += round(max(value, 0) * SUM_SCALE)
