"""Properties of the whole API: limits, name encoding and fuzzing."""

import unittest
from contextlib import suppress
from urllib.parse import quote

import pytest
import schemathesis
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis.errors import Unsatisfiable

from classpulse.schemas.api.intervals import Interval
from classpulse.serve_app.api import MAX_BODY_BYTES, create_api
from tests.serve_app.samples import CAMERA, read_samples
from tests.service.samples import create_client, write_history


def test_camera_count_and_body_size_are_limited(settings):
    api = create_client(settings, max_cameras=1)
    api.post("/v1/cameras", json=CAMERA)
    response = api.post("/v1/cameras", json=CAMERA | {"id": "second"})
    assert response.status_code == 409
    assert "max_cameras" in response.text
    assert api.post("/v1/cameras", json={"id": "x" * MAX_BODY_BYTES}).status_code == 413


@pytest.mark.parametrize("name", ["<script>x</script>", "=1+1", "a:b*", "音乐教室", 'a"\\{b}?#%'])
def test_special_characters_in_names_round_trip(api, store, name):
    api.post("/v1/cameras", json=CAMERA | {"id": name, "room": name})
    write_history(store, name, [Interval(room=name, start=0, end=30, coverage=0)])
    escaped = quote(name, safe="")
    assert api.get(f"/v1/cameras/{escaped}").json()["id"] == name
    assert api.get(f"/v1/rooms/{escaped}/intervals").json()["items"][0]["room"] == name
    assert read_samples(api)["camera_state", name, name, "connecting"] == 1


def test_no_request_generated_from_openapi_causes_a_server_error(settings, two_rooms):
    schema = schemathesis.openapi.from_asgi("/openapi.json", create_api(settings))
    status_codes = []
    for operation in (item.ok() for item in schema.get_all_operations()):
        for mode in schemathesis.GenerationMode:
            fuzz_operation(operation, mode, status_codes)
    assert len(status_codes) > 500 and {200, 201, 404, 422} <= set(status_codes)


def fuzz_operation(operation, mode, status_codes):
    @hypothesis_settings(max_examples=15, suppress_health_check=list(HealthCheck))
    @given(operation.as_strategy(generation_mode=mode))
    def send_case(case):
        if "room" in (case.path_parameters or {}) and len(status_codes) % 4:
            case.path_parameters["room"] = "7b"
        if case.path.endswith("/events") or "skeletons" in case.path:
            case.query = {"seconds": 0}
        response = case.call(headers={"Authorization": "Bearer the-token"})
        status_codes.append(response.status_code)
        assert response.status_code < 500 or case.path == "/readyz", response.text  # No actors run.

    with suppress(Unsatisfiable, unittest.SkipTest):  # The operation has no invalid input.
        send_case()
