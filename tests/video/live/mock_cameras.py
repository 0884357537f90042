"""Loopback cameras: an HTTP MJPEG server, and a login check in front of an RTSP server."""

import hashlib
import re
import socket
import socketserver
import ssl
import threading
import time
from base64 import b64encode
from contextlib import contextmanager, suppress
from itertools import count

import cv2

from tests.media import create_numbered_image
from tests.video.live.consumer import PASSWORD

HASH_NAMES = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}


class MockCamera(socketserver.ThreadingTCPServer):
    """`login` is None, "Basic" or a digest algorithm. `requests` records each request's head."""

    daemon_threads = True

    def __init__(self, serve_request, login):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.requests, self.tls_context = self.server_address[1], [], None
        self._serve_request, self._login = serve_request, login

    def load_certificate(self, directory):
        self.tls_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls_context.load_cert_chain(directory / "server.crt", directory / "server.key")

    def finish_request(self, connection, _):
        with suppress(OSError):
            if self.tls_context:
                connection = self.tls_context.wrap_socket(connection, server_side=True)
            with connection:
                while head := connection.recv(8192).decode("latin-1"):
                    self.requests.append(head)
                    if self._is_authorized(head):
                        return self._serve_request(connection, head)
                    connection.sendall(self._build_challenge(head).encode())
        return None

    def _build_challenge(self, head):
        challenge = f'Digest realm="r", nonce="n", qop="auth", algorithm={self._login}'
        sequence = re.search(r"CSeq: \d+\r\n", head)
        return (
            f"{'RTSP/1.0' if sequence else 'HTTP/1.1'} 401 Unauthorized\r\n"
            f"{sequence[0] if sequence else ''}Content-Length: 0\r\n"
            f"WWW-Authenticate: {'Basic' if self._login == 'Basic' else challenge}\r\n\r\n"
        )

    def _is_authorized(self, head):
        if self._login in (None, "Basic"):
            return not self._login or b64encode(f"admin:{PASSWORD}".encode()).decode() in head
        fields = dict(re.findall(r'(\w+)="?([^",\r]*)', head.partition("Digest ")[2]))
        if not fields or self._login not in HASH_NAMES:
            return False

        def compute_hash(*parts):
            return hashlib.new(HASH_NAMES[self._login], ":".join(parts).encode()).hexdigest()

        secret = compute_hash("admin", "r", PASSWORD)
        target = compute_hash(head.split()[0], fields["uri"])
        expected = compute_hash(secret, "n", fields["nc"], fields["cnonce"], "auth", target)
        return fields["response"] == expected


@contextmanager
def run_camera(serve_request, login=None):
    with MockCamera(serve_request, login) as camera:
        threading.Thread(target=camera.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield camera
        finally:
            camera.shutdown()


def serve_mjpeg(connection, _):
    """Send 25 numbered images a second."""
    connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace\r\n\r\n")
    for number in count():
        jpeg = cv2.imencode(".jpg", create_numbered_image(number))[1].tobytes()
        connection.sendall(b"--x\r\nContent-Type: image/jpeg\r\n\r\n" + jpeg + b"\r\n")
        time.sleep(0.04)


def forward_to_port(port):
    """Return a request handler that joins the connection to the server at `port`."""

    def copy_bytes(source, target):
        with suppress(OSError):
            while chunk := source.recv(65536):
                target.sendall(chunk)

    def forward_connection(connection, head):
        with socket.create_connection(("127.0.0.1", port)) as upstream:
            upstream.sendall(head.encode())
            threading.Thread(target=copy_bytes, args=(upstream, connection), daemon=True).start()
            copy_bytes(connection, upstream)

    return forward_connection
