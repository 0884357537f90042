"""Request bodies and helpers for the API tests, which use a real Redis and no Ray."""

import time

from prometheus_client.parser import text_string_to_metric_families

from classpulse.models.adaptation import compute_model_checksum

PASSWORD = "hunter2secret"
CAMERA = {"id": "front", "room": "7b", "url": f"rtsp://admin:{PASSWORD}@127.0.0.1:1/live"}
START = time.time() // 3600 * 3600 - 7200


def make_adaptation(settings):
    head = {"weights": [0.5] * 7, "bias": 1, "f1_before": 0.4, "f1_after": 0.7}
    adaptation = {"format": "classpulse adaptation", "version": 1, "name": "a", "answer_count": 300}
    return adaptation | {"model": compute_model_checksum(settings), "heads": {"sleeping": head}}


def issue_token(api, **access):
    """Return the headers that authenticate with a new token named "ann"."""
    response = api.post("/v1/tokens", json={"name": "ann", **access})
    assert response.status_code == 201, response.text
    return {"Authorization": f"Bearer {response.json()['token']}"}


def read_stored_source(store):
    return store.cameras.decrypt_source(store.cameras.get_camera("front"))


def read_samples(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {
        (sample.name.removeprefix("classpulse_"), *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
        if sample.name != "classpulse_redis_used_bytes"
    }


def get_time_shares(api, behavior="sleeping"):
    return [
        item["time_share"][behavior] for item in api.get("/v1/rooms/7b/intervals").json()["items"]
    ]


def add_lesson(api, **fields):
    """Add a lesson to room 7b, by default for the 10 minutes from `START`, and return its path."""
    response = api.post("/v1/rooms/7b/lessons", json={"start": START, "end": START + 600} | fields)
    assert response.status_code == 201, response.text
    return f"/v1/lessons/{response.json()['id']}"


def list_marks(lesson):
    """Return each mark's stage, and its offset from the lesson's start."""
    return [(mark["stage"], mark["start"] - lesson["start"]) for mark in lesson["marks"]]


def list_audit_actions(api):
    return [entry["action"] for entry in api.get("/v1/audit").json()["items"]]


def get_error_field(response):
    """Assert that `response` is a 422 with one sentence for a user, and return its location."""
    assert response.status_code == 422, response.text
    [error] = response.json()["detail"]
    assert error["msg"].endswith(".")
    assert not any(text in error["msg"] for text in ("Value error", "should", "^[", "not valid"))
    return error["loc"][:2]
