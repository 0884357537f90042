"""One connection to a camera, in the protocol that its URL names."""

from collections.abc import Callable, Generator

from classpulse.schemas.pipeline.video_options import VideoOptions
from classpulse.video.live.http_mjpeg import read_http_packets
from classpulse.video.live.retries import ConnectionPolicy
from classpulse.video.live.rtsp import read_rtsp_packets
from classpulse.video.live.sockets import CertificatePin
from classpulse.video.live.urls import CameraUrl
from classpulse.video.packets import Packet


def read_camera_packets(
    url: CameraUrl,
    connection_index: int,
    clock: Callable[[], float],
    policy: ConnectionPolicy,
    options: VideoOptions | None = None,
    pin: CertificatePin | None = None,
) -> Generator[Packet]:
    """Yield packets until the connection fails or ends, then raise ClasspulseError.

    The error never contains the URL. It is a LoginRefusedError if the credentials are wrong.
    """
    read_packets = read_http_packets if url.scheme.startswith("http") else read_rtsp_packets
    options, pin = options or VideoOptions(), pin or CertificatePin()
    return read_packets(url, connection_index, clock, policy, options, pin)
