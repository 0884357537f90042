"""The state of Redis's append-only file (AOF). Managed servers omit some `INFO` fields."""

from typing import NamedTuple

from redis import Redis

from classpulse.store import keys


class PersistenceStatus(NamedTuple):
    is_enabled: bool | None
    """None if the server does not report it."""
    is_rewriting: bool
    """Whether a rewrite is running or scheduled."""
    has_write_error: bool
    has_rewrite_error: bool
    """Whether the last rewrite failed or was refused, so that deleted data is still on disk."""


def get_persistence_status(redis: Redis) -> PersistenceStatus:
    fields = redis.info("persistence")
    return PersistenceStatus(
        is_enabled=bool(fields["aof_enabled"]) if "aof_enabled" in fields else None,
        is_rewriting=any(map(fields.get, ("aof_rewrite_in_progress", "aof_rewrite_scheduled"))),
        has_write_error=fields.get("aof_last_write_status") == "err",
        has_rewrite_error=fields.get("aof_last_bgrewrite_status") == "err"
        or bool(redis.exists(keys.REWRITE_REFUSED)),
    )
