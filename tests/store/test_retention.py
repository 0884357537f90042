"""Expiry of history, and removal of skeletons from Redis's files."""

import time

from classpulse.cluster.local.redis_server import PrivateRedis
from classpulse.schemas.api.intervals import Interval
from classpulse.store import keys
from classpulse.store.keys import WINDOWS
from classpulse.store.persistence import get_persistence_status
from classpulse.store.retention import REWRITE_PERIOD_SECONDS
from tests.service.harness import wait_until
from tests.service.samples import (
    ROOM,
    add_leased_camera,
    claim_shard,
    count_queued_messages,
    create_store,
    make_window_message,
    relay_windows,
    write_history,
)


def test_sweep_deletes_intervals_older_than_retention_days(settings):
    store = create_store(settings, retention_days=1)
    starts = [int(time.time()) - age for age in (90_000, 80_000, 30)]
    intervals = [Interval(room=ROOM, start=start, end=start + 30, coverage=0) for start in starts]
    write_history(store, ROOM, intervals)
    store.retention.delete_expired_if_due()
    assert store.history.read_intervals(ROOM, 9) == intervals[1:]


def test_entries_survive_a_redis_crash_and_a_rewrite_removes_consumed_skeletons(settings, tmp_path):
    def is_skeleton_on_disk():
        files = (path for path in tmp_path.rglob("*") if path.is_file())
        return any(message.windows.tobytes() in path.read_bytes() for path in files)

    server = PrivateRedis(tmp_path)
    server.ensure_running()
    try:
        store = create_store(settings, redis_url=server.url)
        message = make_window_message(add_leased_camera(store), 0)
        shard = claim_shard(store, WINDOWS)
        store.streams.publish_window(message)
        store.streams.read_entries(shard)
        wait_until(lambda: not store.redis.info("persistence")["aof_buffer_length"])
        server.process.kill()
        server.process.wait()
        server.ensure_running()
        store.redis.config_set("rdbcompression", "no")  # keeps the skeleton's bytes searchable
        relay_windows(store, shard)
        assert count_queued_messages(store) == (0, 1)
        assert is_skeleton_on_disk()
        store.retention.rewrite_aof_if_due()
        wait_until(lambda: not get_persistence_status(store.redis).is_rewriting)
        wait_until(lambda: not is_skeleton_on_disk(), timeout=20)
        assert 0 < store.redis.ttl(keys.REWRITTEN) <= REWRITE_PERIOD_SECONDS
    finally:
        server.stop()
