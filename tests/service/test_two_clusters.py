"""Two services that share one Redis, as during an upgrade."""

import time

from redis import Redis

from classpulse.cluster.local.redis_server import PrivateRedis
from classpulse.schemas.settings import Settings
from classpulse.store import keys
from tests.deployment.faults import audit_intervals
from tests.service.harness import ServiceProcess


def test_two_clusters_count_nothing_twice_when_one_supervisor_is_suspended(tmp_path):
    redis = PrivateRedis(tmp_path / "redis")
    redis.ensure_running()
    Redis.from_url(redis.url).set(keys.REWRITTEN, 1, ex=86400)
    shared_settings = {"redis_url": redis.url, "secret_key": "k" * 32, "interval_seconds": 2}
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    try:
        with ServiceProcess(tmp_path / "old", **shared_settings) as old:
            old.add_camera("demo", "demo", "simulated?students=8")
            with ServiceProcess(tmp_path / "new", **shared_settings) as new:
                # The old actors keep publishing while their leases expire and move to `new`.
                (supervisor,) = old.find_processes(":Supervisor")
                supervisor.suspend()
                try:
                    new.wait_for_covered_intervals("demo", start=time.time() + 12)
                finally:
                    supervisor.resume()
                assert new.find_processes("BufferActor")
                history = new.get_intervals("demo")
        errors, checked_count = audit_intervals(
            {"demo": history}, tmp_path / "redis", Settings(interval_seconds=2)
        )
        assert (errors, checked_count > 15) == ([], True)
        assert max(interval["students"] or 0 for interval in history) <= 9.5
    finally:
        redis.stop()
