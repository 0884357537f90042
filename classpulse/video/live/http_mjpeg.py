"""One connection to a camera that streams MJPEG over HTTP or HTTPS."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse

import httpx

from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.video_options import VideoOptions
from classpulse.video.live import sockets
from classpulse.video.live.retries import ConnectionPolicy
from classpulse.video.live.sockets import CertificatePin, LoginRefusedError
from classpulse.video.live.urls import CameraUrl
from classpulse.video.mjpeg import JpegImage, JpegSplitter
from classpulse.video.packets import Packet, StreamInfo
from classpulse.video.timestamps import LiveTimeline

_CHUNK_BYTES = 1 << 16
_USE_STREAM_URL = "use the camera's MJPEG or RTSP URL"


def read_http_packets(
    url: CameraUrl,
    connection_index: int,
    clock: Callable[[], float],
    policy: ConnectionPolicy,
    options: VideoOptions,
    pin: CertificatePin,
) -> Generator[Packet]:
    """Yield packets until the connection fails or ends, then raise ClasspulseError."""
    stream_info = StreamInfo("mjpeg", options=options, connection_index=connection_index)
    timeline, cause, is_connected = LiveTimeline(), sockets.STREAM_ENDED, False
    try:
        with ExitStack() as stack:
            response = _open_stream(url, pin, policy, stack)
            is_connected = True
            for image in _read_images(response, policy.stall_timeout):
                t = timeline.map_timestamp(image.timestamp, True, clock())
                yield Packet(t, True, image.data, stream_info)
    except OSError as error:
        is_stalled = is_connected and isinstance(error, TimeoutError)
        cause = sockets.NO_VIDEO if is_stalled else sockets.describe_socket_error(error)
    except HTTPException, httpx.InvalidURL:
        cause = cause if is_connected else "no HTTP answer: check the scheme and port"
    # These errors may quote the URL. Raising outside `except` leaves __context__ unset.
    raise ClasspulseError(cause)


def _open_stream(
    url: CameraUrl, pin: CertificatePin, policy: ConnectionPolicy, stack: ExitStack
) -> HTTPResponse:
    """Send the password only in the scheme that the camera asks for. Redirects are refused."""

    def send_request(request: httpx.Request) -> HTTPResponse:
        connection = stack.enter_context(closing(HTTPConnection(url.host, url.port)))
        connection.sock = sockets.open_socket(url, pin, policy.open_timeout)
        connection.sock.settimeout(policy.stall_timeout)
        connection.request("GET", request.url.raw_path.decode(), headers=request.headers)
        return stack.enter_context(connection.getresponse())

    request = httpx.Request("GET", url.address)
    response = send_request(request)
    if response.status == HTTPStatus.UNAUTHORIZED and (url.username or url.password):
        request = _authorize_request(request, response, url)
        stack.close()  # some cameras serve one connection at a time
        response = send_request(request)
    if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        raise LoginRefusedError
    if response.status == HTTPStatus.NOT_FOUND:
        raise ClasspulseError(sockets.NO_SUCH_PATH)
    if response.status != HTTPStatus.OK:
        hint = ": give the URL that it redirects to" if "Location" in response.headers else ""
        raise ClasspulseError(f"the camera answered HTTP {response.status}{hint}")
    return response


def _authorize_request(
    request: httpx.Request, response: HTTPResponse, url: CameraUrl
) -> httpx.Request:
    """Answer the first supported challenge of `response`, preferring digest to basic."""
    credentials = (url.username or "", url.password or "")
    challenges = response.headers.get_all("WWW-Authenticate") or ["Basic"]
    for challenge in (text for text in challenges if text.lower().startswith("digest ")):
        headers = {b"WWW-Authenticate": challenge.encode("latin-1")}
        flow = httpx.DigestAuth(*credentials).sync_auth_flow(request)
        reply = httpx.Response(response.status, headers=headers, request=next(flow))
        try:
            return flow.send(reply)
        except httpx.ProtocolError, KeyError, NotImplementedError, ValueError, IndexError:
            continue
    if any(text.lower().startswith("basic") for text in challenges):
        return next(httpx.BasicAuth(*credentials).sync_auth_flow(request))
    raise ClasspulseError(
        "the camera's login method is not supported: set it to digest with MD5 or SHA-256"
    )


def _read_images(response: HTTPResponse, timeout: float) -> Iterator[JpegImage]:
    splitter, image_count, deadline = JpegSplitter(), 0, time.monotonic() + timeout
    while time.monotonic() < deadline and (chunk := response.read1(_CHUNK_BYTES)):
        for image in splitter.add_bytes(chunk):
            if response.headers.get_content_type() == "image/jpeg" and response.length == 0:
                raise ClasspulseError(f"this URL is a single image: {_USE_STREAM_URL}")
            yield image
            image_count, deadline = image_count + 1, time.monotonic() + timeout
    if not image_count:
        raise ClasspulseError(f"the answer is not an MJPEG stream: {_USE_STREAM_URL}")
