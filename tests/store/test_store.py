"""The format check, and the reads that span several kinds of record."""

import time

import pytest

from classpulse.schemas.errors import ClasspulseError
from classpulse.store import keys
from tests.service.samples import T0, add_leased_camera, write_past_intervals


def test_store_with_another_format_version_is_rejected(store):
    store.check_format()
    store.redis.incr(keys.FORMAT)
    with pytest.raises(ClasspulseError, match="format 2"):
        store.check_format()


def test_room_exists_if_it_has_a_camera_or_history(store):
    add_leased_camera(store, room="with camera")
    write_past_intervals(store, "with history", T0, count=1)
    rooms = ("with camera", "with history", "unknown")
    assert [store.has_room(room) for room in rooms] == [True, True, False]


def test_overview_has_only_visible_rooms_and_pauses_the_cameras_of_idle_ones(store):
    for room in ("idle", "active", "hidden"):
        add_leased_camera(store, camera_id=room, room=room)
    for room in ("closed", "hidden"):
        write_past_intervals(store, room, T0, count=1)
    store.rooms.update_options("idle", timetable_until=time.time() + 3600)

    def is_visible(room):
        return room != "hidden"

    cameras, schedules = store.read_overview(is_visible)
    assert [(camera.id, camera.state) for camera in cameras] == [
        ("active", "connecting"),
        ("idle", "paused"),
    ]
    assert list(schedules) == ["active", "idle"]
    overview = store.read_overview(is_visible, include_history_rooms=True)
    assert list(overview.schedules) == ["active", "closed", "idle"]
