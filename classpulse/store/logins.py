"""Counts the logins that each camera refused, so that all processes share one lockout."""

import hmac
import json
import time
from collections.abc import Sequence
from typing import Any

from pydantic import SecretStr
from redis import Redis

from classpulse.schemas.api.cameras import Source
from classpulse.store import keys
from classpulse.video.live.retries import MAX_LOGIN_FAILURES, ConnectionPolicy
from classpulse.video.live.sockets import LoginRefusedError

LOCKOUT_REASON_PREFIX = f"{LoginRefusedError()} twice"
_LOCKOUT_SECONDS = round(ConnectionPolicy().lockout_duration)


class LoginFailures:
    """A count belongs to an address and its credentials, so changing either ends a lockout."""

    def __init__(self, redis: Redis, secret_key: SecretStr) -> None:
        self._redis: Any = redis
        self._secret = secret_key.get_secret_value().encode()

    def record_failure(self, source: Source) -> None:
        key = self._get_key(source)
        self._redis.pipeline().incr(key).expire(key, _LOCKOUT_SECONDS).execute()

    def clear_failures(self, source: Source) -> None:
        self._redis.delete(self._get_key(source))

    def start_lockouts(self, sources: Sequence[Source]) -> None:
        """Record the lockouts that ingest actors report. A running lockout is not extended."""
        for source, lockout_end in zip(sources, self.get_lockout_ends(sources), strict=True):
            if not lockout_end:
                self._redis.set(self._get_key(source), MAX_LOGIN_FAILURES, ex=_LOCKOUT_SECONDS)

    def get_lockout_ends(self, sources: Sequence[Source]) -> list[float]:
        """Return for each source the Unix time until which no login may be attempted, or 0."""
        with self._redis.pipeline(transaction=False) as pipeline:
            for key in map(self._get_key, sources):
                pipeline.get(key).ttl(key)
            replies = pipeline.execute()
        return [
            time.time() + ttl_seconds if int(failure_count or 0) >= MAX_LOGIN_FAILURES else 0
            for failure_count, ttl_seconds in zip(replies[::2], replies[1::2], strict=True)
        ]

    def _get_key(self, source: Source) -> str:
        login = json.dumps([source.address, source.username, source.password]).encode()
        return keys.get_login_failures_key(hmac.digest(self._secret, login, "sha256").hex())
