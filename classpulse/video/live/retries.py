"""Timeouts and retry delays of camera connections."""

import random
from dataclasses import dataclass

MAX_LOGIN_FAILURES = 2
"""Refused logins that start a lockout. Cameras block a client that keeps failing to log in."""


@dataclass(frozen=True)
class ConnectionPolicy:
    """All fields are in seconds. The defaults detect a stall, and a recovery, within 15 s."""

    open_timeout: float = 5.0
    read_timeout: float = 4.0
    """FFmpeg retries an interrupted read once, so a stall is detected after twice this."""
    initial_delay: float = 0.5
    max_delay: float = 5.0
    lockout_duration: float = 1800.0
    """Delay after MAX_LOGIN_FAILURES refused logins."""

    @property
    def stall_timeout(self) -> float:
        return 2 * self.read_timeout


class Backoff:
    """Exponential backoff. Jitter spreads the retries of cameras that failed together."""

    def __init__(self, policy: ConnectionPolicy, login_failure_count: int = 0) -> None:
        self._policy = policy
        self._login_failure_count = login_failure_count
        self._delay = policy.initial_delay

    @property
    def is_locked_out(self) -> bool:
        return self._login_failure_count >= MAX_LOGIN_FAILURES

    def record_success(self) -> None:
        self._login_failure_count = 0
        self._delay = self._policy.initial_delay

    def record_failure(self, *, login_refused: bool) -> float:
        """Return the delay in seconds before the next attempt."""
        if login_refused:
            self._login_failure_count += 1
            if self.is_locked_out:
                return self._policy.lockout_duration
        delay, self._delay = self._delay, min(2 * self._delay, self._policy.max_delay)
        return delay * random.uniform(0.5, 1)
