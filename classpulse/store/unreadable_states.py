"""Aggregator states that could not be decoded, kept so that they can be inspected or recovered."""

import hashlib

from redis import Redis

from classpulse.store import keys

TTL_SECONDS = 7 * 86400
KEY_PREFIX = "classpulse:unreadable-state:"  # followed by digest:room
LOSS_FIELD = f"{keys.PREDICTIONS}:unreadable_state"

_STORE_ONCE = """
local key, losses = unpack(KEYS)
local state, ttl, loss_field = unpack(ARGV)
if redis.call('SET', key, state, 'EX', ttl, 'NX') then
  redis.call('HINCRBY', losses, loss_field, 1)
end
"""


class UnreadableStates:
    def __init__(self, redis: Redis) -> None:
        self._store_script = redis.register_script(_STORE_ONCE)

    def store_state(self, room: str, state: bytes) -> str:
        """Keep `state` for `TTL_SECONDS`, count it as a loss once, and return its key."""
        key = f"{KEY_PREFIX}{hashlib.sha256(state).hexdigest()[:16]}:{room}"
        self._store_script([key, keys.LOSSES], [state, TTL_SECONDS, LOSS_FIELD])
        return key
