"""The supervisor deployment, which runs the reconciler loop."""

import logging
import threading
import time
from contextlib import suppress

from ray.serve.handle import DeploymentHandle
from redis import RedisError

from classpulse.cluster.reconciler import Reconciler
from classpulse.schemas.settings import Settings
from classpulse.store import Store

RECONCILE_PERIOD_SECONDS = 0.5
DRAIN_TIMEOUT_SECONDS = 6
_CAMERA_STOP_SECONDS = 3 * RECONCILE_PERIOD_SECONDS
_DRAIN_POLL_SECONDS = 0.1

logger = logging.getLogger(__name__)


class Supervisor:
    """Owns the pipeline actors. When Serve restarts it, its reconciler recreates them."""

    def __init__(self, settings: Settings, classifier: DeploymentHandle) -> None:
        self._store = Store(settings)
        self._store.check_format()
        self._reconciler = Reconciler(settings, self._store, classifier)
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._run_reconciler, daemon=True)
        self._thread.start()

    def check_health(self) -> None:
        if not (self._thread.is_alive() or self._stop_event.is_set()):
            raise RuntimeError("the reconciler thread has exited")

    def drain_pipeline(self) -> None:
        """Stop the cameras, wait up to `DRAIN_TIMEOUT_SECONDS` for empty streams, then stop."""
        self._reconciler.draining = True
        deadline = time.monotonic() + DRAIN_TIMEOUT_SECONDS
        time.sleep(_CAMERA_STOP_SECONDS)
        with suppress(RedisError):
            while time.monotonic() < deadline and self._has_backlog():
                time.sleep(_DRAIN_POLL_SECONDS)
        self._stop_event.set()
        self._thread.join()

    def _has_backlog(self) -> bool:
        return any(
            backlog.message_count
            for backlogs in self._store.streams.list_backlogs()
            for backlog in backlogs.values()
        )

    def _run_reconciler(self) -> None:
        is_redis_down = False
        while not self._stop_event.is_set():
            try:
                self._reconciler.reconcile_once()
                is_redis_down = False
            except RedisError as error:
                if not is_redis_down:
                    logger.warning("Waiting for Redis: %s", error)
                is_redis_down = True
            self._stop_event.wait(RECONCILE_PERIOD_SECONDS)
        with suppress(RedisError):
            self._reconciler.close()
