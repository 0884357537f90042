"""The commands that administer rooms, cameras and tokens, against a served API."""

from functools import partial

import pytest
from click.testing import _NamedTextIOWrapper

from classpulse.serve_app.api import create_api
from tests.commands import run_command
from tests.http_server import serve_app


@pytest.fixture
def run_client(settings, room_with_history, tmp_path):
    with serve_app(create_api(settings)) as origin:
        environment = {
            "CLASSPULSE_URL": origin,
            "CLASSPULSE_TOKEN": "the-token",
            "CLASSPULSE_DATA_DIR": str(tmp_path),
            "no_proxy": "127.0.0.1",
        }
        yield partial(run_command, env=environment)


def test_camera_is_moved_and_its_old_room_is_removed_and_restored(run_client, api):
    assert "still has a camera" in run_client("rooms", "remove", "7b", "--yes", exit_code=1)
    run_client("cameras", "move", "front", "--room", "8a", "--area", "back")
    camera = api.get("/v1/cameras/front").json()
    assert (camera["room"], camera["area"]) == ("8a", "back")
    run_client("rooms", "remove", "7b", input="n\n", exit_code=1)
    run_client("rooms", "--url", "http://127.0.0.1:1", "remove", "7b", "--yes", exit_code=2)
    assert "7b" in run_client("rooms")
    undo_id = run_client("rooms", "remove", "7b", input="y\n").split()[-1]
    assert "7b" not in run_client("rooms")
    run_client("undo", undo_id)
    assert len(api.get("/v1/rooms/7b/intervals").json()["items"]) == 20


def test_token_for_an_unknown_room_is_questioned(run_client, api, monkeypatch):
    assert "Warning" not in run_client("tokens", "add", "ann", "--room", "7b")
    assert "Did you mean '7b'?" in run_client("tokens", "add", "script", "--room", "7B")
    monkeypatch.setattr(_NamedTextIOWrapper, "isatty", lambda _: True)
    run_client("tokens", "add", "declined", "--room", "9z", input="n\n", exit_code=1)
    assert [item["name"] for item in api.get("/v1/tokens").json()["items"]] == ["ann", "script"]
