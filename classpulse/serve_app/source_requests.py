"""Builds a camera's source from a request, whose URL may have `***` in place of its secrets."""

import re
from collections.abc import Callable

from classpulse.schemas.api.cameras import Source
from classpulse.schemas.errors import ClasspulseError, attribute_errors_to
from classpulse.schemas.settings import Settings
from classpulse.serve_app.sources import parse_api_source, replace_credentials
from classpulse.video.live.urls import CameraUrl

MASK = "***"
_MASKED_PARAMETER = re.compile(r"(\w+=)\*\*\*(?=&|$)")


def build_source(
    url: str | None,
    username: str | None,
    password: str | None,
    settings: Settings,
    read_stored_source: Callable[[], Source] | None = None,
) -> Source:
    """Raises a `ClasspulseError` whose `field` is `url` or `password`.

    For an existing camera, `read_stored_source` supplies masked secrets, and a `url` of None.
    """
    if password == MASK:
        raise _create_mask_error()
    if url is None:
        assert read_stored_source is not None
        with attribute_errors_to("url"):
            stored = read_stored_source()
        with attribute_errors_to("password"):
            return replace_credentials(stored, username, password)
    if username or password:  # Blank credentials isolate the faults of the URL itself.
        with attribute_errors_to("url"):
            parse_api_source(url, "", "", settings)
    with attribute_errors_to("password" if username or password else "url"):
        source = parse_api_source(url, username, password, settings)
    if not source.is_network or not (
        source.password == MASK or _MASKED_PARAMETER.search(source.address)
    ):
        return source
    if read_stored_source is None:
        raise _create_mask_error()
    with attribute_errors_to("password"):
        return _restore_masked_secrets(source, read_stored_source())


def _create_mask_error() -> ClasspulseError:
    return ClasspulseError(f"Enter the password again: {MASK} only hides it.", field="password")


def _restore_masked_secrets(source: Source, stored: Source) -> Source:
    """Replace each mask in `source` with its value in `stored`.

    Raises `ClasspulseError` if that would send a secret to another endpoint, or as another user.
    """
    if not stored.is_network or _get_endpoint(source) != _get_endpoint(stored):
        raise _create_mask_error()
    if source.password == MASK and not stored.password:
        raise _create_mask_error()

    def find_stored_parameter(masked: re.Match[str]) -> str:
        if match := re.search(rf"\b{masked[1]}[^&]*", stored.address):
            return match[0]
        raise _create_mask_error()

    address = _MASKED_PARAMETER.sub(find_stored_parameter, source.address)
    password = stored.password if source.password == MASK else source.password
    return source.model_copy(update={"address": address, "password": password})


def _get_endpoint(source: Source) -> tuple[str, str, int, str | None]:
    url = CameraUrl(source.address)
    return url.scheme, url.host.lower(), url.port, source.username
