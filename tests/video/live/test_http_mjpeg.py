import time

import numpy as np
import pytest

from classpulse.schemas.pipeline.video_options import VideoOptions
from classpulse.video.live import addresses
from classpulse.video.live.urls import parse_camera_url, redact_url
from tests.media import read_frame_number
from tests.video.live.consumer import PASSWORD, SHORT_TIMEOUTS
from tests.video.live.mock_cameras import run_camera, serve_mjpeg

JPEG = b"\xff\xd8\xff\xfe\x00\x02\xff\xd9"


def get_url(camera, password=PASSWORD):
    return parse_camera_url(f"http://127.0.0.1:{camera.port}/视频?size=1", "admin", password)


@pytest.mark.parametrize("login", [None, "Basic", "MD5", "SHA-256"])
def test_camera_streams_with_each_login(start_consumer, login):
    with run_camera(serve_mjpeg, login) as camera:
        frames = start_consumer(get_url(camera)).wait_for_frames(3)
    assert (np.diff([read_frame_number(frame.image) for frame in frames]) > 0).all()
    assert frames[-1].t == pytest.approx(time.time(), abs=30)
    assert ("Basic" in "".join(camera.requests)) == (login == "Basic")


def test_video_options_apply_to_a_camera(start_consumer):
    with run_camera(serve_mjpeg) as camera:
        options = VideoOptions(rotation=90, pixel_aspect=2)
        (frame,) = start_consumer(get_url(camera), options=options).wait_for_frames(1)
    assert (frame.size, frame.is_rotation_fixed) == ((96, 320), True)


def test_wrong_password_starts_a_lockout_after_two_logins(start_consumer):
    with run_camera(serve_mjpeg, "MD5") as camera:
        start_consumer(get_url(camera, "wrong")).wait_for_failure("no new try for 30 minutes")
    assert "".join(camera.requests).lower().count("authorization") == 2


def test_unsupported_login_method_is_not_reported_as_a_wrong_password(start_consumer):
    with run_camera(serve_mjpeg, "SHA3-256") as camera:
        start_consumer(get_url(camera)).wait_for_failure("login method is not supported")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b"HTTP/1.0 404 No\r\n\r\n", "no stream at this path"),
        (b"HTTP/1.0 302 Found\r\nLocation: /other\r\n\r\n", "HTTP 302: give the URL"),
        (b"HTTP/1.0 200 OK\r\nContent-Length: 6\r\n\r\n<html>", "not an MJPEG stream"),
        (
            b"HTTP/1.0 200 OK\r\nContent-Type: image/jpeg\r\nContent-Length: 8\r\n\r\n" + JPEG,
            "a single image",
        ),
        (b"RTSP/1.0 400 Bad Request\r\n\r\n", "no HTTP answer"),
        (b"HTTP/1.0 200 OK\r\n\r\n" + JPEG, "sends no video"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_failure_names_its_cause(start_consumer, reply, cause):
    def send_reply(connection, _):
        connection.sendall(reply)
        connection.recv(1)

    with run_camera(send_reply) as camera:
        start_consumer(get_url(camera), SHORT_TIMEOUTS).wait_for_failure(cause)
    assert not [head for head in camera.requests if "/other" in head]


def test_host_that_resolves_to_a_forbidden_address_is_not_contacted(start_consumer, monkeypatch):
    monkeypatch.setattr(addresses, "is_forbidden", lambda address: address == "127.0.0.1")
    with run_camera(serve_mjpeg) as camera:
        start_consumer(f"http://localhost:{camera.port}/").wait_for_failure("are refused")
    assert camera.requests == []


@pytest.mark.parametrize("parameter", ["pwd", "loginpas", "p", "pw"])
def test_password_in_the_query_is_redacted(parameter):
    url = f"http://cam/video.cgi?fps=5&{parameter}="
    assert redact_url(f"{url}SECRET") == f"{url}***"
