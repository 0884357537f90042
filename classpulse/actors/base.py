"""The actors' base class: a work loop, and the report that they return to the reconciler."""

import logging
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ray.exceptions import RayError
from redis import RedisError

from classpulse.schemas.api.cameras import CameraStatus
from classpulse.schemas.pipeline.histograms import record_observation
from classpulse.schemas.pipeline.messages import Origin

CALL_TIMEOUT_SECONDS = 20
"""Timeout of a call to the next stage's actor."""
STEP_TIMEOUT_SECONDS = 600
"""A longer step counts as hung. It must cover the detector's first load, which exports it."""
POLL_PERIOD_SECONDS = 0.1
RETRY_DELAY_SECONDS = 0.5

logger = logging.getLogger(__name__)


class CameraLease(NamedTuple):
    """A camera under one lease epoch. Data that carries another epoch is stale and is ignored."""

    camera_id: str
    epoch: int

    @classmethod
    def from_origin(cls, origin: Origin) -> Self:
        return cls(origin.camera, origin.epoch)


@dataclass(frozen=True)
class ActorReport:
    """Camera statuses, and the increments of the counters since the previous report."""

    statuses: dict[CameraLease, CameraStatus] = field(default_factory=dict)
    frame_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By (camera ID, field of `FrameCounts`)."""
    timings: Counter[str] = field(default_factory=Counter)


class Actor:
    """Calls `run_step` in a loop on a background thread, while Ray calls the other methods.

    A step that raises one of `retryable_errors` is retried. Any other error ends the loop and makes
    the next report raise, and the reconciler then replaces the actor.

    Each subclass has `assign_work`, which takes its complete assignment and returns a report.
    """

    retryable_errors: tuple[type[Exception], ...] = (RedisError, RayError, TimeoutError)

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._work_available = threading.Event()
        self._frame_counts: Counter[tuple[str, str]] = Counter()
        self._timings: Counter[str] = Counter()
        self._step_started_at = time.monotonic()
        self._thread = threading.Thread(target=self._run_loop, daemon=True)

    def start_loop(self) -> None:
        self._thread.start()

    def run_step(self) -> bool:
        """Process one unit of work. Return True if more may be queued."""
        raise NotImplementedError

    def _run_loop(self) -> None:
        is_retrying = False
        while True:
            self._step_started_at = time.monotonic()
            self._work_available.clear()
            try:
                if not self.run_step():
                    self._work_available.wait(POLL_PERIOD_SECONDS)
                is_retrying = False
            except self.retryable_errors as error:
                if not is_retrying:
                    logger.warning("Retrying after %s: %.300s", type(error).__name__, error)
                is_retrying = True
                time.sleep(RETRY_DELAY_SECONDS)

    def _count_frames(self, camera_id: str, outcome: str, frame_count: int = 1) -> None:
        with self._lock:
            self._frame_counts[camera_id, outcome] += frame_count

    def _record_observation(self, histogram: str, stage: str, value: float) -> None:
        with self._lock:
            record_observation(self._timings, histogram, stage, value)

    def _build_report(self, statuses: dict[CameraLease, CameraStatus] | None = None) -> ActorReport:
        """Also resets the counters. Raises `RuntimeError` if the work loop has failed or hangs."""
        if self._thread.ident is not None and not self._thread.is_alive():
            raise RuntimeError("the work loop has failed")
        if time.monotonic() - self._step_started_at > STEP_TIMEOUT_SECONDS:
            raise RuntimeError(f"a step has run for over {STEP_TIMEOUT_SECONDS} s")
        with self._lock:
            frame_counts, self._frame_counts = +self._frame_counts, Counter()
            timings, self._timings = self._timings, Counter()
        return ActorReport(statuses or {}, frame_counts, timings)
