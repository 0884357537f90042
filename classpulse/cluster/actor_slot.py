"""Supervision of one actor, which is replaced when it dies, fails or times out."""

import logging
import time
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError

from classpulse.actors.base import Actor, ActorReport

REPORT_TIMEOUT_SECONDS = 120

logger = logging.getLogger(__name__)


class ActorSlot:
    """No method blocks on the actor. The actor dies with the process that owns the slot."""

    def __init__(self, actor_class: type[Actor], *arguments: Any, **ray_options: Any) -> None:
        self._class_name = actor_class.__name__
        ray_options.setdefault("num_cpus", 0)
        ray_options["enable_task_events"] = False  # they grow Ray's head by 5 MB a minute
        self._remote_class = ray.remote(**ray_options)(actor_class)
        self._arguments = arguments
        self._pending_call: Any = None
        self._called_at = 0.0
        self.actor: Any = None
        self.report: ActorReport | None = None
        """The current actor's latest report."""

    def assign_work(self, *assignment: Any) -> None:
        """Start the actor if needed, and call its `assign_work` unless a call is still pending."""
        if self.actor is None:
            self.actor = self._remote_class.remote(*self._arguments)
            self.actor.start_loop.remote()
        if self._pending_call is None:
            self._pending_call = self.actor.assign_work.remote(*assignment)
            self._called_at = time.monotonic()

    def collect_report(self, totals: ActorReport) -> bool:
        """Add a ready report's counts to `totals`. Return False if the actor was lost."""
        if self._pending_call is None:
            return True
        try:
            report: ActorReport = ray.get(self._pending_call, timeout=0)
        except RayError as error:
            elapsed_seconds = time.monotonic() - self._called_at
            if isinstance(error, GetTimeoutError) and elapsed_seconds < REPORT_TIMEOUT_SECONDS:
                return True
            logger.warning("Replacing the %s after %s", self._class_name, type(error).__name__)
            self.kill_actor()
            return False
        self._pending_call, self.report = None, report
        totals.frame_counts.update(report.frame_counts)
        totals.timings.update(report.timings)
        return True

    def kill_actor(self) -> None:
        if self.actor is not None:
            ray.kill(self.actor)
        self.actor = self._pending_call = self.report = None
