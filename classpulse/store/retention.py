"""How long data is kept: expiry after `retention_days`, and removal of deleted data from disk."""

import time
from typing import TYPE_CHECKING

from redis import ResponseError

from classpulse.store import keys
from classpulse.store.persistence import get_persistence_status

if TYPE_CHECKING:
    from classpulse.store import Store

REWRITE_PERIOD_SECONDS = 600
"""This plus `streams.DEAD_LETTER_TTL_SECONDS` bounds how long a consumed skeleton stays on disk.

The sum must stay under 15 minutes.
"""
REWRITE_RETRY_SECONDS = 60
SWEEP_PERIOD_SECONDS = 3600
SECONDS_PER_DAY = 86400


class Retention:
    """Periodic clean-up. An expiring key times each task, so all reconcilers share one schedule."""

    def __init__(self, store: Store, retention_days: int) -> None:
        self._store = store
        self._retention_seconds = retention_days * SECONDS_PER_DAY

    def delete_expired_if_due(self) -> None:
        """Delete the intervals, lessons and audit entries older than `retention_days`."""
        store = self._store
        if store.redis.exists(keys.SWEPT):
            return
        cutoff = time.time() - self._retention_seconds
        for room in store.history.list_rooms():
            store.delete_history(room, end=cutoff)
        store.audit.delete_expired(cutoff)
        store.redis.set(keys.SWEPT, 1, ex=SWEEP_PERIOD_SECONDS)

    def rewrite_aof_if_due(self) -> None:
        """Rewrite the append-only file, which holds deleted skeletons until then.

        A rewrite that failed or was refused is retried after `REWRITE_RETRY_SECONDS`.
        """
        redis = self._store.redis
        remaining_seconds = redis.ttl(keys.REWRITTEN)
        if remaining_seconds > REWRITE_PERIOD_SECONDS - REWRITE_RETRY_SECONDS:
            return
        status = get_persistence_status(redis)
        if status.is_rewriting or (remaining_seconds >= 0 and not status.has_rewrite_error):
            return
        try:
            if status.is_enabled:
                redis.bgrewriteaof()
            redis.delete(keys.REWRITE_REFUSED)
        except ResponseError:
            redis.set(keys.REWRITE_REFUSED, 1)
        redis.set(keys.REWRITTEN, 1, ex=REWRITE_PERIOD_SECONDS)
