"""Parse and validate camera sources: camera URLs, files and the simulator."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from pydantic import SecretStr

from classpulse.schemas.api.cameras import CameraSpec, Source
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.settings import Settings
from classpulse.video.live.addresses import reject_link_local
from classpulse.video.live.urls import CameraUrl, parse_camera_url

STARTUP_CAMERA_ID = "source"
SIMULATED_ROOM = "simulated"

_MAX_ROOM_NAME_LENGTH = 100
_SIMULATED_URL = re.compile(r"simulated(?:\?(.*))?")


def parse_api_source(
    url: str, username: str | None, password: str | None, settings: Settings
) -> Source:
    """Parse a source from an API request. Error messages never contain `url`.

    A file must be under `settings.media_dir`, or be `settings.source`.
    """
    if source := _parse_live_source(url, username, password):
        return source
    if url.isprintable():
        # Resolve symbolic links before comparing. All rejections share one message, so that the
        # response does not reveal which files exist.
        path = Path(os.path.realpath(Path(settings.media_dir or "", url)))
        roots = _list_allowed_paths(settings)
        is_allowed = any(path.is_relative_to(os.path.realpath(root)) for root in roots)
        if is_allowed and path.is_file():
            return Source(kind="file", address=str(path))
    raise ClasspulseError(
        "The url must be rtsp(s)://, http(s)://, `simulated`, or a file under media_dir."
    )


def parse_startup_source(settings: Settings) -> Source | None:
    """Parse `settings.source` (`up --source`), which may be any file."""
    if settings.source is None:
        return None
    url = settings.source.get_secret_value()
    if source := _parse_live_source(url):
        return source
    return Source(kind="file", address=str(Path(url).expanduser().resolve()))


def build_startup_camera(source: Source) -> CameraSpec:
    """Derive the room name from `source`, so that different sources do not share a history."""
    if source.kind == "simulated":
        room = SIMULATED_ROOM
    elif source.kind == "file":
        room = Path(source.address).stem
    else:
        room = str(CameraUrl(source.address)).partition("://")[2].partition("?")[0]
    room = re.sub(r"[^\w.-]+", "-", room)[:_MAX_ROOM_NAME_LENGTH].strip("-.") or STARTUP_CAMERA_ID
    return CameraSpec(id=STARTUP_CAMERA_ID, room=room, **get_public_fields(source))


def get_public_fields(source: Source) -> dict[str, Any]:
    """Return the `CameraSpec` fields `url` (with the password redacted) and `simulated`."""
    url = source.address
    if source.is_network:
        url = str(CameraUrl(source.address, source.username, source.password))
    return {"url": url, "simulated": source.kind == "simulated"}


def replace_credentials(source: Source, username: str | None, password: str | None) -> Source:
    """Return a network `source` with new credentials. None keeps the current value."""
    if not source.is_network:
        return source
    return _parse_network_source(
        source.address,
        (source.username or "") if username is None else username,
        (source.password or "") if password is None else password,
    )


def has_same_host(first: CameraSpec, second: CameraSpec) -> bool:
    """Return whether both URLs have one host and port, and thus one certificate."""
    hosts = {urlsplit(spec.url).netloc.rpartition("@")[2].lower() for spec in (first, second)}
    return len(hosts) == 1


def unwrap_secret(secret: SecretStr | None) -> str | None:
    return None if secret is None else secret.get_secret_value()


def _list_allowed_paths(settings: Settings) -> list[Path]:
    paths = [settings.media_dir] if settings.media_dir else []
    startup_url = unwrap_secret(settings.source)
    if startup_url and "://" not in startup_url and not _SIMULATED_URL.fullmatch(startup_url):
        paths.append(Path(startup_url))
    return paths


def _parse_live_source(
    url: str, username: str | None = None, password: str | None = None
) -> Source | None:
    """Parse a simulator or camera URL. Return None if `url` is a file path."""
    if match := _SIMULATED_URL.fullmatch(url):
        with suppress(ValueError):
            options = dict(parse_qsl(match[1] or "", strict_parsing=True))
            if options.keys() <= {"students", "seed"}:
                return Source.model_validate({"kind": "simulated", "address": url, **options})
        raise ClasspulseError("Write simulated?students=24&seed=0, with 1 to 100 students.")
    return _parse_network_source(url, username, password) if "://" in url else None


def _parse_network_source(url: str, username: str | None, password: str | None) -> Source:
    camera_url = parse_camera_url(url, username, password)
    reject_link_local(camera_url, resolve=False)
    return Source(
        kind="http" if camera_url.scheme.startswith("http") else "rtsp",
        address=camera_url.address,
        username=camera_url.username,
        password=camera_url.password,
    )
