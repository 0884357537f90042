"""Masked passwords, zones and the camera test."""

import pytest

from classpulse.schemas.api.cameras import CameraStatus
from classpulse.serve_app import camera_probe
from classpulse.store.logins import LOCKOUT_REASON_PREFIX
from tests.serve_app.samples import CAMERA, PASSWORD, get_error_field, read_stored_source
from tests.service.samples import create_client
from tests.video.live import consumer
from tests.video.live.mock_cameras import run_camera, serve_mjpeg

PATH = "/v1/cameras/front"
LINE = [[0.1, 0.1], [0.2, 0.2], [0.5, 0.5]]


@pytest.mark.parametrize("scheme", ["rtsp", "http"])
def test_edited_masked_url_keeps_its_secrets(api, store, scheme):
    url = f"{CAMERA['url'].replace('rtsp', scheme)}?channel=1&token=abc"
    masked = api.post("/v1/cameras", json=CAMERA | {"url": url}).json()["url"]
    assert api.patch(PATH, json={"url": masked.replace("channel=1", "channel=2")}).is_success
    source = read_stored_source(store)
    assert (source.password, source.address.split("?")[1]) == (PASSWORD, "channel=2&token=abc")
    assert api.patch(PATH, json={"url": masked, "password": "new"}).is_success
    assert read_stored_source(store).address.endswith("channel=1&token=abc")


@pytest.mark.parametrize(
    "change",
    [
        {"url": "rtsp://admin:***@127.0.0.2:1/live"},
        {"url": "rtsp://admin:***@127.0.0.1:2/live"},
        {"url": "http://admin:***@127.0.0.1:1/live"},
        {"url": "rtsp://other:***@127.0.0.1:1/live"},
        {"url": "rtsp://admin:***@127.0.0.1:1/live?key=***"},
        {"password": "***"},
        {"password": "x" * 150},
        {"url": "rtsp://127.0.0.1:1/live", "password": "x" * 150},
    ],
)
def test_unusable_password_is_rejected_at_its_field(api, store, change):
    api.post("/v1/cameras", json=CAMERA)
    assert get_error_field(api.patch(PATH, json=change)) == ["body", "password"]
    assert read_stored_source(store).password == PASSWORD
    added = api.post("/v1/cameras", json=CAMERA | {"id": "second"} | change)
    assert get_error_field(added) == ["body", "password"]


@pytest.mark.parametrize(
    "change",
    [
        {"teacher_zone": LINE},
        {"teacher_zone": [[0, 0], [1, 1], [0, 0], [1, 0]]},
        {"ignore_zones": [[[0, 0], [0, 1], [1, 1]], [[0.5, 0.5]] * 4]},
        {"teacher_zone": LINE[:2]},
        {"url": "camera"},
        {"url": ""},
        {"room": ".."},
    ],
)
def test_error_names_the_field_at_fault(api, change):
    assert get_error_field(api.post("/v1/cameras", json=CAMERA | change)) == ["body", *change]


def test_camera_with_a_stored_zone_without_area_stays_editable(api, store):
    api.post("/v1/cameras", json=CAMERA)
    record = store.cameras.get_camera("front")
    record.spec.teacher_zone = list(map(tuple, LINE))
    store.cameras.update_camera("front", lambda _: record)
    assert api.patch(PATH, json={"paused": True}).json()["teacher_zone"] == LINE


def add_mock_camera(api, camera, password, **fields):
    login = {"url": f"http://127.0.0.1:{camera.port}/", "username": "admin", "password": password}
    api.post("/v1/cameras", json=CAMERA | login | fields).raise_for_status()


def test_paused_camera_is_tested_until_two_logins_are_refused(api, store):
    with run_camera(serve_mjpeg, "MD5") as camera:
        add_mock_camera(api, camera, "wrong", paused=True)
        results = [api.post(f"{PATH}/test").json() for _ in range(4)]
        assert sum("Digest " in head for head in camera.requests) == 2
        is_locked_out = [item["reason"].startswith(LOCKOUT_REASON_PREFIX) for item in results]
        assert is_locked_out == [False, False, True, True]
        api.patch(PATH, json={"password": consumer.PASSWORD})
        assert api.post(f"{PATH}/test").json() == {"ok": True, "reason": None}
    assert api.get(PATH).json()["state"] == "paused"
    assert store.history.list_rooms() == set()


@pytest.mark.parametrize(
    ("status", "is_ok"),
    [
        (CameraStatus(state="streaming"), True),
        (CameraStatus(state="retrying", reason=LOCKOUT_REASON_PREFIX), False),
    ],
)
def test_reported_result_needs_no_second_connection(api, store, status, is_ok):
    with run_camera(serve_mjpeg) as camera:
        add_mock_camera(api, camera, "any")
        epoch = store.leases.claim_cameras("owner", {"front": None})["front"]
        store.cameras.write_statuses([("front", epoch, status, {})])
        assert (api.post(f"{PATH}/test").json()["ok"], camera.requests) == (is_ok, [])


def test_lockout_that_an_ingest_actor_reported_applies_to_a_paused_camera(api, store):
    with run_camera(serve_mjpeg) as camera:
        add_mock_camera(api, camera, "any", paused=True)
        store.login_failures.start_lockouts([read_stored_source(store)])
        assert (api.post(f"{PATH}/test").json()["ok"], camera.requests) == (False, [])


def test_silent_camera_fails_at_the_timeout(api, monkeypatch):
    monkeypatch.setattr(camera_probe, "PROBE_TIMEOUT_SECONDS", 1)
    with run_camera(lambda connection, _: connection.recv(1)) as camera:
        add_mock_camera(api, camera, "any")
        assert api.post(f"{PATH}/test").json() == {"ok": False, "reason": camera_probe.NO_VIDEO}


def test_file_without_video_fails(settings, tmp_path):
    (tmp_path / "a.mp4").write_text("text")
    api = create_client(settings, media_dir=tmp_path)
    api.post("/v1/cameras", json=CAMERA | {"url": "a.mp4"})
    result = api.post(f"{PATH}/test").json()
    assert not result["ok"] and "a.mp4" in result["reason"]
