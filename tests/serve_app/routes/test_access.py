"""/v1/audit."""

from classpulse.cluster.local.ports import find_free_port
from tests.serve_app.samples import issue_token
from tests.service.samples import create_client


def test_audit_log_records_the_token_name_and_no_password(api, two_rooms):
    headers = issue_token(api, role="admin")
    camera = {"id": "c", "room": "7b", "url": "rtsp://u:hunter2@127.0.0.1:1/a"}
    for _ in range(2):  # The duplicate is rejected, and must not be logged.
        api.post("/v1/cameras", json=camera, headers=headers)
    api.patch("/v1/cameras/c", json={"password": "hunter2"}, headers=headers)
    api.delete("/v1/cameras/c", headers=headers)
    api.delete("/v1/rooms/7b/intervals?start=0&end=1", headers=headers)
    api.delete("/v1/tokens/ann")
    first_page = api.get("/v1/audit?limit=4").json()
    second_page = api.get(f"/v1/audit?limit=2&cursor={first_page['next']}").json()
    assert [
        (item["by"], item["action"]) for item in first_page["items"] + second_page["items"]
    ] == [
        ("owner", "token.revoke"),
        *(
            ("ann", action)
            for action in ("history.delete", "camera.remove", "camera.change", "camera.add")
        ),
        ("owner", "token.issue"),
    ]
    assert "hunter2" not in api.get("/v1/audit").text


def test_heartbeat_fails_for_the_owner_while_redis_is_down(settings):
    api = create_client(settings, redis_url=f"redis://127.0.0.1:{find_free_port()}")
    assert api.get("/v1/me").status_code == 503
