"""Authentication, roles and room-limited tokens."""

import threading

import pytest

from classpulse.schemas.errors import ClasspulseError
from tests.serve_app.samples import (
    issue_token,
)
from tests.service.samples import (
    create_client,
)

READER_ROUTES = {
    *(
        ("get", f"/v1/rooms/{{room}}/{suffix}")
        for suffix in ("intervals", "export", "lessons", "report", "events")
    ),
    *(
        ("get", path)
        for path in ("/v1/rooms", "/v1/me", "/v1/teaching", "/metrics", "/healthz", "/readyz")
    ),
    ("get", "/v1/lessons/{id}"),
    ("get", "/v1/lessons/{id}/report"),
    ("get", "/v1/lessons/{id}/export"),
}
TEACHER_ROUTES = READER_ROUTES | {
    *(("post", f"/v1/rooms/{{room}}/{suffix}") for suffix in ("lessons", "stage", "stop")),
    *((method, "/v1/lessons/{id}") for method in ("patch", "delete")),
    ("post", "/v1/undo/{id}"),
}


def list_permitted_routes(api, headers, room="absent"):
    paths = api.get("/openapi.json").json()["paths"]
    return {
        (method, path)
        for path, methods in paths.items()
        for method in methods
        if api.request(method, path.replace("{room}", room), headers=headers).status_code != 403
    }


def test_every_route_except_the_probes_requires_a_token(api):
    spec = api.get("/openapi.json").json()
    routes = [(method, path) for path, methods in spec["paths"].items() for method in methods]
    assert len(routes) > 30
    for authorization in ("", "Bearer wrong", "Basic the-token"):
        headers = {"Authorization": authorization}
        public_paths = {
            path
            for method, path in routes
            if api.request(method, path, headers=headers).status_code != 401
        }
        assert public_paths == {"/healthz", "/readyz"}


def test_api_requires_a_token_setting_unless_require_token_is_off(settings):
    with pytest.raises(ClasspulseError, match="token"):
        create_client(settings, token=None)
    assert (
        create_client(settings, token=None, require_token=False).get("/v1/rooms").status_code == 200
    )


@pytest.mark.parametrize(
    ("role", "expected_routes"), [("reader", READER_ROUTES), ("teacher", TEACHER_ROUTES)]
)
def test_each_role_is_permitted_exactly_its_routes(api, role, expected_routes):
    assert list_permitted_routes(api, issue_token(api, role=role)) == expected_routes


def test_metrics_token_is_permitted_only_metrics_and_probes(settings):
    api = create_client(settings, metrics_token="scrape")
    permitted = list_permitted_routes(api, {"Authorization": "Bearer scrape"})
    assert {path for _, path in permitted} == {"/metrics", "/healthz", "/readyz"}


def test_room_token_exposes_no_other_room(api, two_rooms):
    lesson = api.post("/v1/rooms/7b%2Fx/lessons").json()["id"]
    headers = issue_token(api, role="teacher", rooms=["7b"])
    assert not [
        path for _, path in list_permitted_routes(api, headers, "7b%2Fx") if "{room}" in path
    ]
    assert [item["room"] for item in api.get("/v1/rooms", headers=headers).json()["items"]] == [
        "7b"
    ]
    metrics = api.get("/metrics", headers=headers).text
    assert 'room="7b"' in metrics and "7b/x" not in metrics
    for method, suffix in (("GET", ""), ("GET", "/report"), ("PATCH", ""), ("DELETE", "")):
        assert (
            api.request(
                method, f"/v1/lessons/{lesson}{suffix}", headers=headers, json={}
            ).status_code
            == 404
        )


def test_revocation_applies_to_every_replica_and_ends_event_streams(
    api, settings, store, two_rooms
):
    headers, replica = issue_token(api), create_client(settings)
    assert headers["Authorization"][7:] not in repr(store.redis.hgetall("classpulse:tokens"))
    assert api.post("/v1/tokens", json={"name": "ann"}).status_code == 409
    threading.Timer(1.5, api.delete, ["/v1/tokens/ann"]).start()
    events = replica.get("/v1/rooms/7b/events?seconds=60", headers=headers).text
    assert 1 <= events.count("data: ") < 20
    assert replica.get("/v1/rooms", headers=headers).status_code == 401
