"""The API behind nginx, with TLS and under a sub-path, configured as docs/api.md shows."""

import json
import re
import shutil
import socket
import ssl
import subprocess
import time
from contextlib import suppress
from itertools import islice, pairwise
from urllib.parse import quote

import httpx
import pytest

from classpulse.cluster.local.ports import find_free_port
from classpulse.serve_app.api import create_api
from tests.commands import run_command
from tests.conftest import ROOT
from tests.http_server import serve_app
from tests.rtsp import wait_until, write_certificate

ROOM = "7b/音乐 50%?#"
ROOM_PATH = f"v1/rooms/{quote(ROOM, safe='')}"
CONFIG = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
    server {
        listen 127.0.0.1:%d ssl; ssl_certificate server.crt; ssl_certificate_key server.key;
        %s
    }
}
"""

pytestmark = pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not installed")


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@pytest.fixture
def client(settings, tmp_path):
    """An HTTPS client whose base URL is the proxy's sub-path. `ROOM` has a camera."""
    write_certificate(tmp_path, "IP:127.0.0.1")
    [location] = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.S)
    port = find_free_port()
    with (
        serve_app(create_api(settings)) as origin,
        httpx.Client(
            base_url=f"https://127.0.0.1:{port}/classpulse/",
            headers={"Authorization": "Bearer the-token"},
            verify=ssl.create_default_context(cafile=tmp_path / "server.crt"),
            trust_env=False,
            timeout=30,
        ) as https_client,
    ):
        config = CONFIG % (port, location.replace("http://127.0.0.1:8000", origin))
        (tmp_path / "nginx.conf").write_text(config)
        command = ["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
        with subprocess.Popen(command) as nginx:
            try:
                wait_until(lambda: is_listening(port), 20)
                camera = {"id": "front", "room": ROOM, "url": "simulated"}
                https_client.post("v1/cameras", json=camera).raise_for_status()
                yield https_client
            finally:
                nginx.terminate()


def test_pages_and_their_assets_stay_under_the_sub_path(client):
    assert client.get(client.base_url.copy_with(path="/v1/me")).status_code == 404
    for page in ("", "docs"):
        response = client.get(page).raise_for_status()
        links = re.findall(r'(?:src|href)="(?!#|data:)([^"]+)"', response.text)
        assert links
        for url in map(response.url.join, links):
            assert url.path.startswith("/classpulse/") and client.get(url).status_code == 200
    assert "servers" not in client.get("openapi.json").json()
    assert not any(client.get(path).is_redirect for path in ("docs/", "v1/me/", "v1/tokens/"))


def test_headers_uploads_and_compression_pass_through(client):
    lesson = client.post(f"{ROOM_PATH}/stage", json={"stage": "Do now"}).json()
    path, stale = f"v1/lessons/{lesson['id']}", {"If-Match": f'"{lesson["revision"]}"'}
    changed = client.patch(path, json={"title": "a"}, headers=stale)
    assert client.patch(path, json={"title": "b"}, headers=stale).status_code == 412
    assert client.post(f"v1/undo/{changed.headers['Undo-Id']}").status_code == 204
    assert client.get(path).json()["title"] == ""
    timetable = "day,start,end\nMonday,09:00,09:45\n" + "\n" * 2**20  # over nginx's default limit
    assert client.put(f"{ROOM_PATH}/timetable?timezone=UTC", content=timetable).is_success
    assert client.get("v1/teaching").headers["Content-Encoding"] == "gzip"


def test_events_and_keep_alives_arrive_unbuffered(client):
    with client.stream("GET", f"{ROOM_PATH}/events") as response:
        assert "Content-Encoding" not in response.headers
        lines = filter(None, response.iter_lines())
        events = (json.loads(line.removeprefix("data: ")) for line in lines)
        arrival_times = [time.time() for _ in islice(events, 2)]
        client.post(f"{ROOM_PATH}/stage", json={"stage": "Plenary"})
        assert any(event["lesson"] for event in islice(events, 3))
    # A buffering proxy would deliver several events at once.
    assert all(later - earlier > 0.3 for earlier, later in pairwise(arrival_times))
    with client.stream("GET", "v1/skeletons/front") as response:
        assert next(response.iter_lines()).startswith(":")


def test_command_line_works_through_the_proxy(client, tmp_path):
    environment = {
        "CLASSPULSE_TOKEN": "the-token",
        "SSL_CERT_FILE": str(tmp_path / "server.crt"),
        "no_proxy": "127.0.0.1",
    }
    assert ROOM in run_command("rooms", "--url", client.base_url, env=environment)
