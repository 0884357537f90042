"""/v1/cameras."""

import pytest

from tests.serve_app.samples import CAMERA, PASSWORD, read_stored_source


def test_camera_is_added_changed_paused_and_removed(api):
    added = api.post("/v1/cameras", json=CAMERA)
    assert (added.status_code, added.json()["state"]) == (201, "connecting")
    assert api.post("/v1/cameras", json=CAMERA).status_code == 409
    zone = [[0, 0], [1, 0], [1, 0.5]]
    api.patch("/v1/cameras/front", json={"room": "8a", "teacher_zone": zone})
    api.patch("/v1/cameras/front", json={"paused": True})
    [camera] = api.get("/v1/cameras").json()["items"]
    assert (camera["room"], camera["teacher_zone"], camera["state"]) == ("8a", zone, "paused")
    assert api.get("/v1/cameras/front").json() == camera
    [room] = api.get("/v1/rooms").json()["items"]
    assert (room["room"], room["cameras"], room["latest"]) == ("8a", ["front"], None)
    assert api.delete("/v1/cameras/front").status_code == 204
    for method in ("GET", "PATCH", "DELETE"):
        assert api.request(method, "/v1/cameras/front", json={}).status_code == 404


def test_password_is_absent_from_responses_and_encrypted_in_redis(api, store):
    responses = [api.post("/v1/cameras", json=CAMERA), api.get("/v1/cameras"), api.get("/metrics")]
    assert all(response.is_success and PASSWORD not in response.text for response in responses)
    assert PASSWORD not in repr(store.redis.hgetall("classpulse:cameras"))
    assert read_stored_source(store).password == PASSWORD


@pytest.mark.parametrize(
    "body",
    [
        {"url": CAMERA["url"]},
        [CAMERA],
        CAMERA | {"passwrod": PASSWORD},
        CAMERA | {"password": [PASSWORD]},
        CAMERA | {"password": PASSWORD * 20},
        CAMERA | {"url": f"ftp://admin:{PASSWORD}@127.0.0.1/live"},
        CAMERA | {"url": f"rtsp://admin:{PASSWORD}@127.0.0.1:99999/live"},
        CAMERA | {"url": f"admin:{PASSWORD}@127.0.0.1/live"},
        CAMERA | {"url": f"simulated?students={PASSWORD}"},
        CAMERA | {"room": ""},
        CAMERA | {"rotation": 45},
        CAMERA | {"certificate_pin": "any"},
        CAMERA | {"id": ".."},
        CAMERA | {"id": "two\nlines"},
    ],
)
def test_invalid_camera_gets_a_422_without_the_password(api, body):
    response = api.post("/v1/cameras", json=body)
    assert response.status_code == 422
    assert response.json()["detail"][0]["msg"]
    assert PASSWORD not in response.text
    assert api.get("/v1/cameras").json()["items"] == []


@pytest.mark.parametrize("field", ["id", "room", "url", "password", "area", "\\ud800"])
def test_lone_surrogate_is_rejected(api, field):
    body = f'{{"id": "a", "room": "b", "url": "rtsp://127.0.0.1:1/c", "{field}": "\\ud800"}}'
    response = api.post("/v1/cameras", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == 422


def test_credentials_can_change_alone_and_are_dropped_with_a_new_url(api, store):
    redacted_url = api.post("/v1/cameras", json=CAMERA).json()["url"]
    api.patch("/v1/cameras/front", json={"url": redacted_url, "room": "8a"})
    assert read_stored_source(store).password == PASSWORD
    api.patch("/v1/cameras/front", json={"password": "p@#/%41"})
    assert (read_stored_source(store).username, read_stored_source(store).password) == (
        "admin",
        "p@#/%41",
    )
    api.patch("/v1/cameras/front", json={"url": "rtsp://127.0.0.1:2/other"})
    assert read_stored_source(store).password is None
