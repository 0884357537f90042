"""Tests a camera on request: connects, reads one packet of video, and disconnects."""

import threading
import time
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path

from classpulse.schemas.api.cameras import CameraTestResult, Source
from classpulse.schemas.errors import ClasspulseError, ConflictError
from classpulse.store import Store, keys
from classpulse.store.logins import LOCKOUT_REASON_PREFIX
from classpulse.video.files import VideoFile
from classpulse.video.live.connections import read_camera_packets
from classpulse.video.live.retries import ConnectionPolicy
from classpulse.video.live.sockets import NO_VIDEO, CertificatePin, LoginRefusedError
from classpulse.video.live.urls import CameraUrl

PROBE_TIMEOUT_SECONDS = 14
_POLICY = ConnectionPolicy()
_LOCKOUT_REASON = f"{LOCKOUT_REASON_PREFIX}; change them, or wait for up to 30 minutes"


def probe_camera(store: Store, camera_id: str) -> CameraTestResult:
    """Raises `ConflictError` while another probe of the camera runs."""
    record = store.cameras.get_camera(camera_id)
    (camera,) = store.describe_cameras([record])
    if camera.state == "streaming" or camera.simulated:
        return CameraTestResult(ok=True)
    # Its ingest actor has the answer already, and another refused login could get it blocked.
    if camera.state == "unusable" or (camera.reason or "").startswith(str(LoginRefusedError())):
        return CameraTestResult(ok=False, reason=camera.reason)
    lock_key = keys.get_probe_key(camera_id)
    if not store.redis.set(lock_key, 1, nx=True, ex=PROBE_TIMEOUT_SECONDS + 1):
        raise ConflictError("This camera is being tested already.")
    try:
        _probe_source(store, store.cameras.decrypt_source(record))
    except ClasspulseError as error:
        return CameraTestResult(ok=False, reason=str(error))
    finally:
        store.redis.delete(lock_key)
    return CameraTestResult(ok=True)


def _probe_source(store: Store, source: Source) -> None:
    """Raise `ClasspulseError` unless `source` sends video within `PROBE_TIMEOUT_SECONDS`."""
    if any(store.login_failures.get_lockout_ends([source])):
        raise ClasspulseError(_LOCKOUT_REASON)
    outcome: Future[None] = Future()

    def run_probe() -> None:
        try:
            _read_first_packet(source)
            outcome.set_result(None)
        except ClasspulseError as error:
            outcome.set_exception(error)
        except Exception as error:  # Its message may contain the password.
            outcome.set_exception(ClasspulseError(type(error).__name__))

    # Name resolution has no timeout, so the request waits for a thread that it can abandon.
    threading.Thread(target=run_probe, name="camera-probe", daemon=True).start()
    try:
        outcome.result(PROBE_TIMEOUT_SECONDS)
    except TimeoutError:
        raise ClasspulseError(NO_VIDEO) from None
    except LoginRefusedError:
        store.login_failures.record_failure(source)
        raise
    store.login_failures.clear_failures(source)


def _read_first_packet(source: Source) -> None:
    options = source.video_options
    if source.kind == "file":
        packets = VideoFile(Path(source.address), options).read_packets()
    else:
        url = CameraUrl(source.address, source.username, source.password)
        pin = CertificatePin(source.certificate_pin)
        packets = read_camera_packets(url, 0, time.time, _POLICY, options, pin)
    with closing(packets):
        if next(packets, None) is None:
            raise ClasspulseError(NO_VIDEO)
