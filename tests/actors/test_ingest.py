"""A camera's options and certificate pin, between the API, the store and the ingest actor."""

import pytest

from classpulse.actors.ingest import Feed, IngestActor
from classpulse.schemas.pipeline.messages import Origin
from classpulse.schemas.settings import Settings
from classpulse.video.decoding.decoder import Decoder
from tests.rtsp import wait_until, write_certificate
from tests.video.live.consumer import PASSWORD
from tests.video.live.mock_cameras import run_camera, serve_mjpeg


@pytest.fixture
def ingest():
    actor = IngestActor(Settings())
    yield actor
    actor.assign_work([], set(), None, None)


def test_pin_is_stored_enforced_and_reset(api, store, ingest, tmp_path):
    def reconcile_camera():
        source = store.cameras.decrypt_source(store.cameras.get_camera("a"))
        feed = Feed(Origin(camera="a", room="7b"), source)
        status = ingest.assign_work([feed], {"a"}, None, None).statuses[feed.lease]
        store.cameras.write_statuses([("a", 0, status, {})])
        return status

    def get_pin():
        reconcile_camera()
        return api.get("/v1/cameras/a").json()["certificate_pin"]

    with run_camera(serve_mjpeg, "SHA-256") as camera:
        write_certificate(tmp_path)
        camera.load_certificate(tmp_path)
        url = f"https://127.0.0.1:{camera.port}/video"
        body = {"id": "a", "room": "7b", "url": url, "username": "admin", "password": PASSWORD}
        assert "SECRET" not in api.post("/v1/cameras", json=body | {"rotation": 90}).text
        first_pin = wait_until(get_pin)
        wait_until(lambda: reconcile_camera().state == "streaming")
        assert len(camera.requests) == 2, "storing the pin must not reconnect"
        (packets,) = wait_until(ingest._drain_connections).values()
        assert Decoder(5).decode(packets[0])[0].size == (96, 160)

        write_certificate(tmp_path)
        camera.load_certificate(tmp_path)
        api.patch(
            "/v1/cameras/a", json={"url": f"{url}2", "username": "admin", "password": PASSWORD}
        )
        wait_until(lambda: "certificate has changed" in (reconcile_camera().reason or ""))
        assert (get_pin(), len(camera.requests)) == (first_pin, 2)

        api.patch("/v1/cameras/a", json={"certificate_pin": None})
        assert wait_until(get_pin) != first_pin
        wait_until(lambda: reconcile_camera().state == "streaming")

    moved = api.patch("/v1/cameras/a", json={"url": "rtsps://127.0.0.1:1/video"}).json()
    assert (moved["certificate_pin"], moved["rotation"]) == (None, 90)
