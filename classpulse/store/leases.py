"""Leases that give each camera and each shard one owner.

A lease's epoch is a fencing token: a write is rejected once a later epoch has been granted. Expiry
only allows another owner to take over, so an owner that was slow or disconnected keeps its epoch.
"""

from collections.abc import Mapping

from redis import Redis

from classpulse.store import keys

LEASE_SECONDS = 10.0

# Functions shared by all scripts that check a lease.
LUA_PRELUDE = """
local function has_epoch(lease, epoch) return redis.call('HGET', lease, 'epoch') == epoch end
local function get_time_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
"""

# An epoch is at least the current time, so epochs increase even if Redis lost its last writes.
_CLAIM_LEASE = """
local lease, last_epoch, cameras = unpack(KEYS)
local owner, epoch, duration_ms, camera_id = unpack(ARGV)
local now = get_time_ms()
if camera_id ~= '' and redis.call('HEXISTS', cameras, camera_id) == 0 then return false end
if not has_epoch(lease, epoch) then
  local holder, expires = unpack(redis.call('HMGET', lease, 'owner', 'expires'))
  if holder and holder ~= owner and tonumber(expires) > now then return false end
  epoch = string.format('%.0f', math.max(now, (redis.call('GET', last_epoch) or 0) + 1))
  redis.call('SET', last_epoch, epoch)
end
redis.call('HSET', lease, 'owner', owner, 'epoch', epoch, 'expires', now + duration_ms)
return epoch
"""


class Leases:
    """A claim takes the current `epochs` (None requests a new one) and returns those granted.

    Leases held by another owner are omitted from the result. `seconds=0` releases the leases.
    """

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._claim_script = redis.register_script(LUA_PRELUDE + _CLAIM_LEASE)

    def claim_cameras(
        self, owner: str, epochs: Mapping[str, int | None], seconds: float = LEASE_SECONDS
    ) -> dict[str, int]:
        claims = {
            camera_id: (keys.get_camera_lease_key(camera_id), epoch, camera_id)
            for camera_id, epoch in epochs.items()
        }
        return self._claim_leases(owner, claims, seconds)

    def claim_shards(
        self,
        owner: str,
        stream: str,
        epochs: Mapping[int, int | None],
        seconds: float = LEASE_SECONDS,
    ) -> dict[int, int]:
        claims = {
            shard_index: (keys.get_shard_lease_key(stream, shard_index), epoch, "")
            for shard_index, epoch in epochs.items()
        }
        return self._claim_leases(owner, claims, seconds)

    def _claim_leases[Resource](
        self, owner: str, claims: Mapping[Resource, tuple[str, int | None, str]], seconds: float
    ) -> dict[Resource, int]:
        """Each claim is (lease key, current epoch, ID of a camera that must exist or "")."""
        with self._redis.pipeline(transaction=False) as pipeline:
            for lease_key, epoch, camera_id in claims.values():
                arguments: list[str | int] = [owner, epoch or 0, round(seconds * 1000), camera_id]
                self._claim_script([lease_key, keys.EPOCH, keys.CAMERAS], arguments, pipeline)
            replies = zip(claims, pipeline.execute(), strict=True)
        return {resource: int(epoch) for resource, epoch in replies if epoch}
