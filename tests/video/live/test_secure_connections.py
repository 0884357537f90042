"""TLS certificates and digest logins."""

import hashlib
import ssl

import pytest

from classpulse.video.live import sockets
from classpulse.video.live.urls import parse_camera_url
from tests.rtsp import RtspServer, write_certificate
from tests.video.live.consumer import PASSWORD
from tests.video.live.mock_cameras import forward_to_port, run_camera, serve_mjpeg


def read_fingerprint(directory):
    certificate = ssl.PEM_cert_to_DER_cert((directory / "server.crt").read_text())
    return hashlib.sha256(certificate).hexdigest()


def get_url(scheme, port, password=PASSWORD):
    return parse_camera_url(f"{scheme}://127.0.0.1:{port}/room", "admin", password)


@pytest.fixture(scope="module")
def server(tmp_path_factory, clip):
    directory = tmp_path_factory.mktemp("server")
    with RtspServer(directory, tls=True) as server, server.publish_clip(clip, "room"):
        yield server


def test_rtsps_pins_a_self_signed_certificate_and_streams(server, start_consumer):
    consumer = start_consumer(get_url("rtsps", server.tls_port))
    assert len(consumer.wait_for_frames(6)) == 6
    assert consumer.source.pin.value == read_fingerprint(server.log_path.parent)
    assert consumer.source.failure_count == 0


@pytest.mark.parametrize("algorithm", ["MD5", "SHA-256", "SHA-512-256"])
def test_rtsp_digest_login(server, start_consumer, algorithm):
    with run_camera(forward_to_port(server.port), algorithm) as camera:
        assert start_consumer(get_url("rtsp", camera.port)).wait_for_frames(1)
        start_consumer(get_url("rtsp", camera.port, "wrong")).wait_for_failure("password twice")
    assert "Basic" not in "".join(camera.requests)


@pytest.mark.parametrize("scheme", ["rtsps", "https"])
def test_changed_certificate_gets_no_request_until_the_pin_is_reset(
    tmp_path, server, start_consumer, scheme
):
    write_certificate(tmp_path)
    pin = read_fingerprint(tmp_path)
    with run_camera(serve_mjpeg, "MD5") as camera:
        url = get_url(scheme, camera.port)
        write_certificate(tmp_path)
        camera.load_certificate(tmp_path)
        consumer = start_consumer(url, certificate_pin=pin)
        consumer.wait_for_failure(
            f"certificate has changed to SHA-256 {read_fingerprint(tmp_path)}"
        )
        assert (camera.requests, consumer.source.pin.value) == ([], pin)

        url = get_url(scheme, server.tls_port) if scheme == "rtsps" else url
        assert start_consumer(url).wait_for_frames(1)


def test_certificate_from_a_trusted_ca_must_keep_verifying(tmp_path, start_consumer, monkeypatch):
    write_certificate(tmp_path, "IP:127.0.0.1")
    trusting_context = ssl.create_default_context(cafile=tmp_path / "server.crt")
    monkeypatch.setattr(sockets, "_create_tls_context", lambda verify: trusting_context)
    with run_camera(serve_mjpeg) as camera:
        camera.load_certificate(tmp_path)
        consumer = start_consumer(get_url("https", camera.port))
        consumer.wait_for_frames(1)
        assert consumer.source.pin.value == "ca"

        write_certificate(tmp_path, "IP:127.0.0.1")
        camera.load_certificate(tmp_path)
        consumer = start_consumer(get_url("https", camera.port), certificate_pin="ca")
        consumer.wait_for_failure("no longer verifies")


def test_plain_port_is_reported_as_a_tls_failure(start_consumer):
    def refuse_request(connection, _):
        connection.sendall(b"RTSP/1.0 400 Bad Request\r\n\r\n")

    with run_camera(refuse_request) as camera:
        start_consumer(get_url("rtsps", camera.port)).wait_for_failure("TLS failed")
