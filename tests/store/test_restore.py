"""The later decision wins, in every order of restoring."""

import gzip
import time
from datetime import UTC, datetime
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from classpulse.store import keys
from classpulse.store.backup import write_backup
from classpulse.store.restore import restore_backup
from tests.service.samples import write_past_intervals

NOW = time.time() // 30 * 30
START = NOW - 7200
ROOM = "/v1/rooms/7b"
OLD_BACKUP = Path(__file__).parent.parent / "stored" / "0.2.0" / "backup.gz"


def format_timetable(days_ahead):
    day = datetime.fromtimestamp(NOW + days_ahead * 86400, UTC)
    return f"day,start,end,title\n{day:%Y-%m-%d},09:00,09:45,Lesson {days_ahead}\n"


REQUESTS = {
    "teacher on": ("PUT", f"{ROOM}/options", {"teacher": True}),
    "teacher off": ("PUT", f"{ROOM}/options", {"teacher": False}),
    "add camera": ("POST", "/v1/cameras", {"id": "a", "room": "7b", "url": "simulated"}),
    "pause camera": ("PATCH", "/v1/cameras/a", {"paused": True}),
    "mask camera": ("PATCH", "/v1/cameras/a", {"ignore_zones": [[[0, 0], [1, 0], [1, 1]]]}),
    "remove camera": ("DELETE", "/v1/cameras/a", None),
    "issue token": ("POST", "/v1/tokens", {"name": "ann"}),
    "revoke token": ("DELETE", "/v1/tokens/ann", None),
    "timetable 1": ("PUT", f"{ROOM}/timetable?timezone=UTC", format_timetable(2)),
    "timetable 2": ("PUT", f"{ROOM}/timetable?timezone=UTC", format_timetable(3)),
    "remove timetable": ("DELETE", f"{ROOM}/timetable", None),
    "delete history": ("DELETE", f"{ROOM}/intervals?start={START}&end={START + 90.4}", None),
    "add lesson": ("POST", f"{ROOM}/lessons", {"start": START, "end": START + 60}),
    "rename lesson": ("PATCH", "/v1/lessons/{id}", {"title": "Renamed"}),
    "remove lesson": ("DELETE", "/v1/lessons/{id}", None),
    "mark stage": ("POST", f"{ROOM}/stage", {"stage": "listening"}),
    "stop lesson": ("POST", f"{ROOM}/stop", None),
    "remove room": ("POST", f"{ROOM}/remove", None),
}
INITIAL_ACTIONS = ["add camera", "teacher on", "issue token", "timetable 1", "add lesson"]


def send_request(api, store, action):
    method, path, body = REQUESTS[action]
    past_lessons = store.lessons.list_overlapping("7b", START, START + 60)
    path = path.format(id=past_lessons[0].id if past_lessons else "absent")
    content = {"content": body} if isinstance(body, str) else {"json": body}
    return api.request(method, path, **content)


def run_actions(api, store, actions):
    """A request that does not apply, such as revoking a revoked token, is refused.

    The action "undo" reverts the latest of `actions` that can be undone.
    """
    undo_ids = []
    for action in actions:
        if action == "undo":
            undo_id = undo_ids.pop() if undo_ids else "absent"
            assert api.post(f"/v1/undo/{undo_id}").status_code in (204, 404, 409)
            continue
        if action == "expire audit log":
            store.audit.delete_expired(time.time())
            continue
        response = send_request(api, store, action)
        assert response.status_code in (200, 201, 204, 404, 409)
        undo_ids += response.headers.get_list("Undo-Id")


def read_state(store):
    return (
        store.cameras.list_cameras(),
        store.rooms.get_options(["7b"]),
        store.tokens.get_access_by_digest(),
        store.lessons.list_overlapping("7b"),
        [interval.start for interval in store.history.scan_intervals("7b")],
    )


@pytest.fixture
def backup_path(api, store, tmp_path):
    write_past_intervals(store, "7b", START, 6)
    run_actions(api, store, INITIAL_ACTIONS)
    write_backup(store, tmp_path / "backup.gz")
    return tmp_path / "backup.gz"


@hypothesis_settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.sampled_from([*REQUESTS, "undo"]), max_size=5), min_size=3, max_size=3),
    st.permutations(range(4)),
)
@example([["remove camera", "revoke token", "teacher off"], ["timetable 2"], []], [0, 1, 2, 3])
@example([["mark stage"], ["stop lesson", "delete history"], ["add lesson"]], [1, 0, 3, 2])
@example([["revoke token", "delete history"], ["expire audit log"], ["issue token"]], [3, 1, 0, 2])
def test_backups_restore_to_the_latest_state_in_any_order(api, store, tmp_path, phases, order):
    store.redis.flushall()
    write_past_intervals(store, "7b", START, 6)
    for index, actions in enumerate([INITIAL_ACTIONS, *phases]):
        run_actions(api, store, actions)
        write_backup(store, tmp_path / f"{index}.gz")
        if index == 0:
            assert all(read_state(store))
    expected = read_state(store)
    for index in order:
        restore_backup(store, tmp_path / f"{index}.gz", store.cameras)
        assert read_state(store) == expected
    store.redis.flushall()
    for index in order:
        restore_backup(store, tmp_path / f"{index}.gz", store.cameras)
    assert read_state(store) == expected


@pytest.mark.parametrize(
    "action",
    [
        *("mask camera", "remove camera", "revoke token", "timetable 2", "remove timetable"),
        *("rename lesson", "remove lesson", "mark stage", "remove room"),
    ],
)
def test_backup_made_before_an_undo_does_not_repeat_the_change(api, store, backup_path, action):
    run_actions(api, store, ["remove camera"] * (action == "remove room"))
    expected = read_state(store)
    response = send_request(api, store, action)
    assert read_state(store) != expected
    changed_path, undone_path = (backup_path.with_name(name) for name in ("changed", "undone"))
    write_backup(store, changed_path)
    api.post(f"/v1/undo/{response.headers['Undo-Id']}").raise_for_status()
    write_backup(store, undone_path)
    restore_backup(store, changed_path, store.cameras)
    assert read_state(store) == expected
    for paths in permutations([backup_path, changed_path, undone_path]):
        store.redis.flushall()
        for path in paths:
            restore_backup(store, path, store.cameras)
        assert read_state(store) == expected, paths


def test_removed_room_does_not_return(api, store, backup_path):
    run_actions(api, store, ["remove camera", "remove room"])
    expected, removed_path = read_state(store), backup_path.with_name("removed")
    write_backup(store, removed_path)
    restore_backup(store, backup_path, store.cameras)
    assert (read_state(store), store.has_room("7b")) == (expected, False)
    for paths in permutations([backup_path, removed_path]):
        store.redis.flushall()
        for path in paths:
            restore_backup(store, path, store.cameras)
        assert (read_state(store), store.has_room("7b")) == (expected, False), paths


def test_decisions_outlive_the_audit_log_without_names(api, store, backup_path):
    removals = ["teacher off", "remove camera", "revoke token", "remove timetable"]
    run_actions(api, store, [*removals, "delete history", "expire audit log"])
    assert not store.audit.read_entries(1)
    assert not any(b'"ann"' in member for member in store.redis.smembers(keys.DECISIONS))
    restore_backup(store, backup_path, store.cameras)
    cameras, options, tokens, lessons, starts = read_state(store)
    assert (cameras, tokens, lessons, starts) == ([], {}, [], [START + 120, START + 150])
    assert not options["7b"].teacher and options["7b"].timetable_until is None


def test_changes_made_after_losing_redis_survive_the_restore(api, store, backup_path):
    store.redis.flushall()
    run_actions(api, store, ["add camera", "mask camera", "teacher off", "timetable 2"])
    restore_backup(store, backup_path, store.cameras)
    (camera,), options, tokens, lessons, starts = read_state(store)
    assert camera.spec.ignore_zones and not options["7b"].teacher
    assert [lesson.title for lesson in lessons] == ["", "Lesson 3"]
    assert (len(tokens), len(starts)) == (1, 6)


def test_backup_from_0_2_0_does_not_undo_later_decisions(api, store, tmp_path, monkeypatch):
    assert b'"version":1}' in gzip.decompress(OLD_BACKUP.read_bytes()).splitlines()[0]
    restore_backup(store, OLD_BACKUP, store.cameras)
    later = store.audit.read_entries(1)[0].t + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    run_actions(api, store, ["teacher off", "revoke token"])
    for path in (
        "/v1/cameras/front",
        "/v1/rooms/8a/timetable",
        f"{ROOM}/intervals?start=0&end=4e9",
    ):
        api.delete(path).raise_for_status()
    expected = read_state(store), store.lessons.list_overlapping("8a")
    write_backup(store, tmp_path / "later.gz")
    store.redis.flushall()
    for path in (OLD_BACKUP, tmp_path / "later.gz", OLD_BACKUP):
        restore_backup(store, path, store.cameras)
    assert (read_state(store), store.lessons.list_overlapping("8a")) == expected
    assert [camera.spec.id for camera in store.cameras.list_cameras()] == ["back", "side"]
