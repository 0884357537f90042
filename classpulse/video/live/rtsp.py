"""One connection to an RTSP camera."""

from collections.abc import Callable, Generator
from dataclasses import replace

import av

from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.video_options import VideoOptions
from classpulse.video.live import sockets
from classpulse.video.live.addresses import reject_link_local
from classpulse.video.live.retries import ConnectionPolicy
from classpulse.video.live.sockets import CertificatePin, LoginRefusedError
from classpulse.video.live.tls_relay import start_relay
from classpulse.video.live.urls import CameraUrl
from classpulse.video.packets import Packet, StreamInfo
from classpulse.video.timestamps import LiveTimeline
from classpulse.video.tracks import find_room_tracks

_RTSP_OPTIONS = {
    "rtsp_flags": "prefer_tcp",  # falls back to UDP if the camera refuses TCP
    "allowed_media_types": "video",  # the camera never sends audio
    "protocol_whitelist": "rtsp,tcp,udp,rtp,srtp",
    "buffer_size": str(4 << 20),  # the UDP receive buffer must hold a keyframe
    # Probing would wait for a keyframe, which can take 30 s.
    "probesize": "32",
    "fpsprobesize": "0",
}
_RELAY_OPTIONS = _RTSP_OPTIONS | {"rtsp_transport": "tcp"}  # UDP would bypass TLS
_ERROR_MESSAGES: dict[type[Exception], str] = {
    av.error.ConnectionRefusedError: sockets.CONNECTION_REFUSED,
    av.error.HTTPNotFoundError: sockets.NO_SUCH_PATH,
    av.error.ExitError: sockets.NO_ANSWER,
    av.error.TimeoutError: sockets.NO_ANSWER,
    av.error.InvalidDataError: "no RTSP answer with video in it, or none in time",
    av.error.EOFError: sockets.CONNECTION_CLOSED,
}


def read_rtsp_packets(
    url: CameraUrl,
    connection_index: int,
    clock: Callable[[], float],
    policy: ConnectionPolicy,
    options: VideoOptions,
    pin: CertificatePin,
) -> Generator[Packet]:
    """Yield packets until the connection fails or ends, then raise ClasspulseError."""
    reject_link_local(url, resolve=True)
    failure = ClasspulseError(sockets.STREAM_ENDED)
    is_connected, container_options = False, _RTSP_OPTIONS
    try:
        if url.uses_tls:
            camera = sockets.open_socket(url, pin, policy.open_timeout)
            relay_port = start_relay(camera, policy.stall_timeout)
            url = replace(url, address=f"rtsp://127.0.0.1:{relay_port}{url.target}")
            container_options = _RELAY_OPTIONS
        with av.open(
            url.to_unredacted_url(),
            format="rtsp",
            container_options=container_options,
            timeout=(policy.open_timeout, policy.read_timeout),
        ) as container:
            is_connected = True
            stream, *_ = find_room_tracks(container, options.video_track).values()
            stream_info = StreamInfo.from_stream(
                stream, options=options, connection_index=connection_index
            )
            time_base = float(stream.time_base or 0)
            timeline = LiveTimeline()
            for packet in container.demux(stream):
                if packet.size:
                    timestamp = None if packet.pts is None else packet.pts * time_base
                    t = timeline.map_timestamp(timestamp, packet.is_keyframe, clock())
                    yield Packet(t, packet.is_keyframe, bytes(packet), stream_info)
    except av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError:
        failure = LoginRefusedError()
    except av.FFmpegError as error:
        if is_connected and isinstance(error, av.error.ExitError | av.error.TimeoutError):
            failure = ClasspulseError(sockets.NO_VIDEO)
        else:
            failure = ClasspulseError(_ERROR_MESSAGES.get(type(error), error.strerror))
    except OSError as error:
        failure = ClasspulseError(sockets.describe_socket_error(error))
    # PyAV's errors contain the password. Raising outside `except` leaves __context__ unset.
    raise failure
