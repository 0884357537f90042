"""The checks of `classpulse doctor`. Each returns a summary, or raises with a remedy."""

import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from classpulse.cluster.local.store_connection import open_store
from classpulse.models.card import get_enabled_classes, read_labels
from classpulse.perception.runtime.weights import find_weights
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings
from classpulse.schemas.settings.service import RUNNING_FILE_NAME
from classpulse.schemas.teaching import load_teaching
from classpulse.store import Store
from classpulse.store.persistence import get_persistence_status
from classpulse.video.decoding.decoder import Decoder
from classpulse.video.live.connections import read_camera_packets
from classpulse.video.live.retries import ConnectionPolicy
from classpulse.video.live.sockets import LoginRefusedError
from classpulse.video.live.urls import parse_camera_url

MIN_REDIS_MAJOR_VERSION = 7
MAX_REDIS_MEMORY_FRACTION = 0.85
MIN_FREE_BYTES = 100_000_000
RAY_CONNECT_TIMEOUT_SECONDS = 5
KEYFRAME_TIMEOUT_SECONDS = 35
MIN_RECOMMENDED_HEIGHT = 720

type CameraLogin = tuple[str, str | None, str | None]
"""URL, username, password."""


class CheckResult(NamedTuple):
    part: str
    ok: bool
    message: str

    def to_json(self) -> dict[str, str | bool]:
        """Return the object that `doctor --json` prints."""
        return {"part": self.part, "ok": self.ok, "said": self.message}


def run_checks(settings: Settings, camera_login: CameraLogin | None) -> Iterator[CheckResult]:
    checks: dict[str, Callable[[Settings], str]] = {
        "weights": _check_weights,
        "redis": _check_redis,
        "ray": _check_ray,
        "gpu": _check_gpu,
    }
    if camera_login:
        checks["camera"] = lambda _: _check_camera(camera_login)
    for part, check in checks.items():
        try:
            yield CheckResult(part, True, check(settings))
        except ClasspulseError as error:
            yield CheckResult(part, False, str(error))


def _check_weights(settings: Settings) -> str:
    labels = read_labels(settings)
    load_teaching(settings.teaching, labels)
    get_enabled_classes(settings)
    return f"The detector is {find_weights(settings)}. Classes: {', '.join(labels)}."


def _has_redis_address(settings: Settings) -> bool:
    """Whether `redis_url` is set, or a running service has published its Redis's address."""
    return bool(settings.redis_url) or (settings.data_dir.expanduser() / RUNNING_FILE_NAME).exists()


def _check_redis(settings: Settings) -> str:
    if not settings.redis_url:
        _check_free_space(settings.data_dir.expanduser())
    if not _has_redis_address(settings):
        return _check_redis_executable()
    with open_store(settings) as store:
        info, (used_bytes, limit_bytes) = store.redis.info(), store.get_memory_usage()
        redis_version = str(info.get("redis_version", "unknown"))
        if "redis_version" in info:
            _check_redis_version(redis_version)
        if info.get("cluster_enabled"):
            raise ClasspulseError("It is a Redis Cluster. Use a single instance.")
        if info.get("maxmemory_policy", "noeviction") != "noeviction":
            raise ClasspulseError("It may evict history. Set maxmemory-policy noeviction.")
        persistence_note = _check_persistence(store)
        if limit_bytes and used_bytes > MAX_REDIS_MEMORY_FRACTION * limit_bytes:
            raise ClasspulseError("It is nearly full. Raise maxmemory, or lower retention_days.")
        for record in store.cameras.list_cameras():
            store.cameras.decrypt_source(record)
        usage = f"{used_bytes / 1e6:.0f} MB in use"
        return f"Redis responds: version {redis_version}, {usage}.{persistence_note}"


def _check_persistence(store: Store) -> str:
    """Return a sentence with a leading space if the server does not report it, or else nothing."""
    status = get_persistence_status(store.redis)
    if status.is_enabled is None:
        return " It does not report its persistence: check that with its provider."
    if not status.is_enabled:
        raise ClasspulseError("A restart would lose results. Set appendonly yes.")
    if status.has_write_error:
        raise ClasspulseError("It cannot write its append-only file. Free space on its disk.")
    if status.has_rewrite_error:
        raise ClasspulseError(
            "It cannot rewrite its append-only file, so deleted skeletons stay on disk. Free space "
            "on its disk, and allow BGREWRITEAOF."
        )
    return ""


def _check_free_space(directory: Path) -> None:
    """A rewrite needs space for a second copy of the data."""
    if not directory.is_dir():
        return
    base_bytes = sum(path.stat().st_size for path in directory.glob("redis/*/*.base.*"))
    free_bytes, required_bytes = shutil.disk_usage(directory).free, base_bytes + MIN_FREE_BYTES
    if free_bytes < required_bytes:
        raise ClasspulseError(
            f"The disk of {directory} has {free_bytes / 1e6:.0f} MB free, and Redis needs "
            f"{required_bytes / 1e6:.0f} MB. Free space on it."
        )


def _check_redis_executable() -> str:
    if not (executable := shutil.which("redis-server")):
        raise ClasspulseError("redis-server is not on PATH. Install it, or set redis_url.")
    output = subprocess.run([executable, "--version"], capture_output=True, text=True).stdout
    redis_version = output.partition("v=")[2].partition(" ")[0]
    _check_redis_version(redis_version)
    return f"`up` will start {executable}, version {redis_version}."


def _check_redis_version(redis_version: str) -> None:
    major = redis_version.partition(".")[0]
    if not major.isdecimal() or int(major) < MIN_REDIS_MAJOR_VERSION:
        raise ClasspulseError(
            f"This Redis is version {redis_version or 'unknown'}. "
            f"Install {MIN_REDIS_MAJOR_VERSION} or later."
        )


def _check_ray(settings: Settings) -> str:
    if not find_spec("ray"):
        raise ClasspulseError("Ray is not installed. Reinstall classpulse with uv.")
    if (address := settings.ray_address) and address != "auto":
        host, _, port = address.removeprefix("ray://").rpartition(":")
        try:
            endpoint = (host.strip("[]"), int(port))
            socket.create_connection(endpoint, RAY_CONNECT_TIMEOUT_SECONDS).close()
        except OSError, ValueError, OverflowError:
            raise ClasspulseError(
                f"Cannot connect to {address}. Start Ray there, or unset ray_address."
            ) from None
    if not _has_redis_address(settings):
        return f"Version {version('ray')} is installed. The service is not running."
    try:
        with open_store(settings) as store:
            is_ready = store.is_ready()
    except ClasspulseError:
        return f"Version {version('ray')} is installed. Its actors cannot be checked without Redis."
    if not is_ready:
        raise ClasspulseError("No actors are running. Start the service, or read its log.")
    return f"Version {version('ray')}. The service's actors are running."


def _check_gpu(settings: Settings) -> str:
    import torch

    from classpulse.models.recognizer import select_device

    device = select_device(settings.device)
    if device.type != "cuda":
        if settings.device == "auto" and shutil.which("nvidia-smi"):
            raise ClasspulseError(
                "There is an NVIDIA driver, but PyTorch cannot use it. Update the driver, install "
                "PyTorch's CUDA build, or set device to cpu."
            )
        return f"None is used: the networks run on the {device.type.upper()}."
    if not find_spec("PyNvVideoCodec"):
        raise ClasspulseError("Video would be decoded on the CPU. Run uv pip install '.[gpu]'.")
    return f"{torch.cuda.get_device_name()}, with NVDEC."


def _check_camera(login: CameraLogin) -> str:
    """Connects only once, because cameras lock out an address after repeated failed logins."""
    decoder, deadline = Decoder(1), time.monotonic() + KEYFRAME_TIMEOUT_SECONDS
    try:
        packets = read_camera_packets(parse_camera_url(*login), 0, time.time, ConnectionPolicy())
        with closing(packets):
            for packet in packets:
                if frames := decoder.decode(packet):
                    return _describe_stream(packet.stream.codec, *frames[0].size)
                if time.monotonic() > deadline:
                    break
    except LoginRefusedError as error:
        raise ClasspulseError(f"{error}. Check them, and give them with --username.") from None
    except ClasspulseError as error:
        remedy = "Check the address in the camera's manual, and that RTSP is enabled."
        raise ClasspulseError(f"{str(error).rstrip('.')}. {remedy}") from None
    raise ClasspulseError("No frame could be decoded. Set it to H.264, with a key frame every 2 s.")


def _describe_stream(codec: str, width: int, height: int) -> str:
    summary = f"It sends {codec} at {width}x{height}."
    if height < MIN_RECOMMENDED_HEIGHT:
        summary += " That resolution is too low for distant rows: use its main stream."
    return summary
