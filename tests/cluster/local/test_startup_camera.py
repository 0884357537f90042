"""The camera of `up --source`."""

import pytest

from classpulse.cluster.local.startup_camera import add_startup_camera, remove_startup_camera
from classpulse.schemas.api.cameras import Source
from classpulse.serve_app.sources import STARTUP_CAMERA_ID, build_startup_camera
from classpulse.store.cameras import CameraRecord
from tests.service.samples import T0, write_past_intervals

FILE = Source(kind="file", address="/videos/7b.mp4")


def start_with_source(store, source=FILE):
    return add_startup_camera(store, build_startup_camera(source), source)


def test_plain_start_removes_the_camera_and_keeps_its_history(store):
    assert start_with_source(store).room == "7b"
    write_past_intervals(store, "7b", T0)
    remove_startup_camera(store, STARTUP_CAMERA_ID)
    assert not store.cameras.list_cameras() and store.history.has_room("7b")
    assert start_with_source(store).room == "7b"


def test_plain_start_removes_the_camera_that_0_2_0_stored(store):
    spec = build_startup_camera(FILE)
    with store.audit.record_change("up", "camera.add", spec.id, spec.url):
        store.cameras.add_camera(CameraRecord(spec=spec, sealed=""))
    remove_startup_camera(store, STARTUP_CAMERA_ID)
    assert not store.cameras.list_cameras()


def test_plain_start_keeps_a_camera_that_a_user_added_with_the_same_id(api, store):
    start_with_source(store)
    api.delete("/v1/cameras/source")
    api.post("/v1/cameras", json={"id": "source", "room": "7b", "url": "simulated"})
    remove_startup_camera(store, STARTUP_CAMERA_ID)
    assert store.cameras.has_camera("source")


@pytest.mark.parametrize("has_camera", [True, False])
def test_file_never_plays_into_a_real_room(api, store, has_camera):
    if has_camera:
        api.post("/v1/cameras", json={"id": "a", "room": "7b", "url": "rtsp://127.0.0.1:1/a"})
    else:
        write_past_intervals(store, "7b", T0)
    assert start_with_source(store).room == "7b-replay-1"
    write_past_intervals(store, "7b-replay-1", T0)
    zones = [[[0, 0], [1, 0], [1, 1]]]
    api.patch("/v1/cameras/source", json={"room": "7b", "ignore_zones": zones}).raise_for_status()
    restarted = start_with_source(store)
    assert restarted.room == "7b-replay-1" and restarted.ignore_zones
