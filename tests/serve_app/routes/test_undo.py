"""POST /v1/undo, and the removal of a room."""

import time

import pytest

from classpulse.store import keys
from classpulse.store.undo import UNDO_TTL_SECONDS
from tests.analytics.scripts import make_interval
from tests.serve_app.samples import (
    CAMERA,
    START,
    add_lesson,
    issue_token,
    list_audit_actions,
)
from tests.service.samples import write_history, write_past_intervals

TIMETABLE = "day,start,end,title\nMonday,09:00,09:45,Maths\n"
CHANGES = {
    "add lesson": ("POST", "/v1/rooms/8a/lessons", {"json": {"start": START - 999, "end": START}}),
    "edit lesson": ("PATCH", "{lesson}", {"json": {"template": "music", "title": "b"}}),
    "remove lesson": ("DELETE", "{lesson}", {}),
    "first tap": ("POST", "/v1/rooms/8a/stage", {"json": {"stage": "a", "at": START + 9}}),
    "tap": ("POST", "/v1/rooms/7b/stage", {"json": {"stage": "a", "at": START + 9}}),
    "stop": ("POST", "/v1/rooms/7b/stop", {"json": {"at": START + 9}}),
    "edit camera": ("PATCH", "/v1/cameras/front", {"json": {"url": "simulated", "room": "9c"}}),
    "remove camera": ("DELETE", "/v1/cameras/front", {}),
    "revoke token": ("DELETE", "/v1/tokens/ann", {}),
    "replace timetable": (
        "PUT",
        "/v1/rooms/7b/timetable?timezone=Asia/Tokyo",
        {"content": TIMETABLE},
    ),
    "first timetable": ("PUT", "/v1/rooms/new/timetable?timezone=UTC", {"content": TIMETABLE}),
    "remove timetable": ("DELETE", "/v1/rooms/7b/timetable", {}),
    "remove room": ("POST", "/v1/rooms/7b/remove", {}),
}


@pytest.fixture
def lesson_path(api, store):
    """Room 7b has history, a lesson, options and a timetable; 8a has history and a camera."""
    api.post("/v1/cameras", json=CAMERA | {"room": "8a"})
    for room in ("7b", "8a"):
        write_past_intervals(store, room, START, count=2)
    path = add_lesson(api, marks=[{"stage": "discussion", "start": START}])
    api.put("/v1/rooms/7b/options", json={"teacher": True})
    api.put("/v1/rooms/7b/timetable?timezone=Europe/Berlin", content=TIMETABLE)
    return path


def read_permanent_data(store):
    """Return the contents of each key that does not expire, except the audit log."""
    redis = store.redis
    readers = {
        b"hash": redis.hgetall,
        b"set": redis.smembers,
        b"zset": lambda key: redis.zrange(key, 0, -1, withscores=True),
    }
    names = set(redis.keys()) - {keys.AUDIT.encode()}
    return {key: readers[redis.type(key)](key) for key in names if redis.ttl(key) < 0}


def undo_change(api, response, **options):
    return api.post(f"/v1/undo/{response.headers['Undo-Id']}", **options)


@pytest.mark.parametrize(("method", "path", "options"), CHANGES.values(), ids=CHANGES)
def test_undo_restores_the_stored_data_exactly_and_once(
    api, store, lesson_path, method, path, options
):
    other_admin = issue_token(api, name="bob", role="admin")
    issue_token(api)
    original = read_permanent_data(store)
    response = api.request(method, path.format(lesson=lesson_path), **options)
    assert response.is_success and read_permanent_data(store) != original
    assert undo_change(api, response, headers=other_admin).status_code == 404
    assert undo_change(api, response).status_code == 204
    assert read_permanent_data(store) == original
    assert list_audit_actions(api)[0].endswith(".undo")
    assert undo_change(api, response).status_code == 404


@pytest.mark.parametrize(
    ("change", "later_change"),
    [
        ("edit lesson", CHANGES["tap"]),
        ("tap", CHANGES["remove lesson"]),
        ("remove lesson", CHANGES["tap"]),
        ("remove lesson", CHANGES["remove room"]),
        ("stop", ("POST", "/v1/rooms/7b/lessons", {"json": {"start": START + 60}})),
        ("edit camera", ("PATCH", "/v1/cameras/front", {"json": {"paused": True}})),
        ("edit camera", CHANGES["remove camera"]),
        ("remove camera", ("POST", "/v1/cameras", {"json": CAMERA})),
        ("revoke token", ("POST", "/v1/tokens", {"json": {"name": "ann"}})),
        ("remove timetable", CHANGES["replace timetable"]),
        ("remove room", ("PATCH", "/v1/cameras/front", {"json": {"room": "7b"}})),
    ],
)
def test_undo_never_overwrites_a_later_change(api, store, lesson_path, change, later_change):
    issue_token(api)
    first, second = (
        api.request(method, path.format(lesson=lesson_path), **options)
        for method, path, options in (CHANGES[change], later_change)
    )
    assert first.is_success and second.is_success
    expected = read_permanent_data(store), list_audit_actions(api)
    assert undo_change(api, first).status_code == 409
    assert (read_permanent_data(store), list_audit_actions(api)) == expected


def test_teacher_undoes_taps_in_reverse_order(api, store, lesson_path):
    headers = issue_token(api, role="teacher", rooms=["8a"])
    taps = [api.post("/v1/rooms/8a/stage", json={"stage": name}, headers=headers) for name in "ab"]
    statuses = [undo_change(api, taps[index], headers=headers).status_code for index in (0, 1, 0)]
    assert (statuses, store.lessons.list_overlapping("8a")) == ([409, 204, 204], [])


def test_removed_room_leaves_only_expiring_data(api, store, lesson_path):
    assert api.post("/v1/rooms/8a/remove").status_code == 409
    assert api.post("/v1/rooms/7b/remove").status_code == 204
    assert api.post("/v1/rooms/7b/remove").status_code == 404
    assert [room["room"] for room in api.get("/v1/rooms").json()["items"]] == ["8a"]
    data = read_permanent_data(store)
    assert data.keys() == {
        name.encode() for name in (keys.CAMERAS, keys.ROOMS, keys.get_history_key("8a"))
    }
    copies = store.redis.keys(keys.get_undo_key("*")) + store.redis.keys("*removed-history*")
    assert all(0 < store.redis.ttl(key) <= UNDO_TTL_SECONDS + 30 for key in copies)


def test_interval_that_closes_after_the_removal_does_not_list_the_room(api, store, lesson_path):
    api.post("/v1/rooms/7b/remove")
    write_history(store, "7b", [make_interval(time.time() - 20)])
    assert not store.has_room("7b")
    write_history(store, "7b", [make_interval(time.time() + 10)])
    assert store.has_room("7b")


def test_timetable_keeps_its_time_zone(api, lesson_path):
    room = api.get("/v1/rooms").json()["items"][0]
    assert room["timetable_timezone"] == "Europe/Berlin" and room["timetable_until"] > time.time()
    for query in ("", "?timezone=Mars"):
        response = api.put(f"/v1/rooms/7b/timetable{query}", content=TIMETABLE)
        assert response.json()["detail"][0]["loc"] == ["query", "timezone"]
    api.put("/v1/rooms/7b/timetable", content="day,start,end,timezone\nMon,9:00,9:45,Asia/Tokyo")
    assert api.get("/v1/rooms").json()["items"][0]["timetable_timezone"] == "Asia/Tokyo"
    api.delete("/v1/rooms/7b/timetable")
    assert api.get("/v1/rooms").json()["items"][0]["timetable_timezone"] is None
