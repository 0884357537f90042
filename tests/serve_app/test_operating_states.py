"""Expired timetables, and Redis servers that report or allow less than the private one."""

import time

from redis import Redis

from classpulse.cluster.diagnostics import run_checks
from classpulse.store.persistence import get_persistence_status


def test_expired_timetable_is_the_state_of_the_camera(api, store):
    api.post("/v1/cameras", json={"id": "a", "room": "7b", "url": "simulated"})
    end = round(time.time()) + 3600
    store.rooms.update_options("7b", timetable_until=end)
    assert api.get("/v1/cameras/a").json()["state"] == "paused"
    sample = 'classpulse_room_timetable_end_timestamp_seconds{room="7b"} '
    assert float(api.get("/metrics").text.partition(sample)[2].split()[0]) == end
    store.rooms.update_options("7b", timetable_until=end - 7200)
    camera = api.get("/v1/cameras/a").json()
    assert camera["state"] == "timetable_expired" and "import a new one" in camera["reason"]
    assert 'state="timetable_expired"} 1.0' in api.get("/metrics").text
    api.post("/v1/rooms/7b/lessons")
    assert api.get("/v1/cameras/a").json()["state"] == "connecting"


def test_info_without_any_field_breaks_nothing(settings, api, store, monkeypatch):
    monkeypatch.setattr(Redis, "info", lambda *_: {})
    store.retention.rewrite_aof_if_due()
    assert "classpulse_redis_limit_bytes 0.0" in api.get("/metrics").text
    result = next(result for result in run_checks(settings, None) if result.part == "redis")
    assert result.ok and "does not report its persistence" in result.message


def test_refused_rewrite_is_reported(store):
    store.redis.execute_command("ACL", "SETUSER", "default", "-bgrewriteaof")
    try:
        store.retention.rewrite_aof_if_due()
    finally:
        store.redis.execute_command("ACL", "SETUSER", "default", "+@all")
    assert get_persistence_status(store.redis).has_rewrite_error
