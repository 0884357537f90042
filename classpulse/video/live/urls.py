"""Parsing of camera URLs with raw or percent-encoded credentials, and their redaction."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from classpulse.schemas.errors import ClasspulseError

MAX_URL_LENGTH = 2000
_DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}
_MAX_CREDENTIALS_LENGTH = 127  # FFmpeg silently truncates a longer "user:password"
_LOCATION = re.compile(
    r"(?P<host>[a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?"
    r"(?P<target>[/?][^\s#]*)?",
    re.I,
)
# Some cameras take the password in the path or the query.
_SECRET_PARAMETER = re.compile(
    r"((?:pas|pwd|psw|token|key|secret|auth|sig|(?<=[?&])pw?(?==))[a-z]*=)[^&]*", re.I
)
_USE_FIELDS_HINT = "Give the URL without them, and the `username` and `password` fields separately."


class CameraUrlError(ClasspulseError, ValueError):
    """An invalid camera URL. The message never contains the URL."""


@dataclass(frozen=True, repr=False)
class CameraUrl:
    """A camera URL whose `str` and `repr` are redacted.

    `parse_camera_url(address, username, password)` reconstructs it.
    """

    address: str
    """The URL without credentials. Its path may contain a secret: display `str(self)` instead."""
    username: str | None = None
    password: str | None = None

    @property
    def scheme(self) -> str:
        return self.address.partition("://")[0]

    @property
    def uses_tls(self) -> bool:
        return self.scheme.endswith("s")

    @property
    def host(self) -> str:
        return self._match_location()["host"].strip("[]")

    @property
    def port(self) -> int:
        return int(self._match_location()["port"] or _DEFAULT_PORTS[self.scheme])

    @property
    def target(self) -> str:
        """The path and the query, which may contain a secret."""
        return self._match_location()["target"] or ""

    def to_unredacted_url(self) -> str:
        """Return the URL with the password, for FFmpeg only."""
        return self._insert_credentials(self.address, quote(self.password or "", safe=""))

    def __str__(self) -> str:
        address = _SECRET_PARAMETER.sub(r"\1***", self.address)
        return self._insert_credentials(address, "***" if self.password else "")

    def __repr__(self) -> str:
        return f"CameraUrl({str(self)!r})"

    def _match_location(self) -> re.Match[str]:
        match = _LOCATION.fullmatch(self.address.partition("://")[2])
        assert match is not None
        return match

    def _insert_credentials(self, address: str, password: str) -> str:
        if not self.username and not self.password:
            return address
        return address.replace("://", f"://{quote(self.username or '', safe='')}:{password}@", 1)


def parse_camera_url(
    url: str, username: str | None = None, password: str | None = None
) -> CameraUrl:
    """Validate an RTSP or HTTP URL, whose credentials may be raw or percent-encoded.

    `username` and `password` are never decoded, and override the credentials in `url`.
    """
    scheme, _, remainder = url.strip().partition("://")
    if scheme.lower() not in _DEFAULT_PORTS:
        raise CameraUrlError("A camera URL must start with rtsp://, rtsps://, http:// or https://.")
    if len(url) > MAX_URL_LENGTH:
        raise CameraUrlError(f"A camera URL may have at most {MAX_URL_LENGTH} characters.")
    if not f"{remainder}{username or ''}{password or ''}".isprintable():
        raise CameraUrlError("The camera's URL or login holds a control character.")
    credentials, location = _split_credentials(
        remainder, has_fields=username is not None or password is not None
    )
    url_username, _, url_password = credentials.partition(":")
    camera_url = CameraUrl(
        f"{scheme.lower()}://{location}",
        (_decode_credential(url_username) if username is None else username) or None,
        (_decode_credential(url_password) if password is None else password) or None,
    )
    if (
        len(camera_url.to_unredacted_url()) - len(camera_url.address) - len("@")
        > _MAX_CREDENTIALS_LENGTH
    ):
        raise CameraUrlError(
            f"User name and password may have {_MAX_CREDENTIALS_LENGTH - 1} characters together, "
            "once percent-encoded."
        )
    return camera_url


def redact_url(url: str) -> str:
    """Return `url` with its secrets masked, or a placeholder if it is invalid."""
    try:
        return str(parse_camera_url(url))
    except CameraUrlError:
        return "(a URL)"


def _split_credentials(text: str, *, has_fields: bool) -> tuple[str, str]:
    """Split `text` into (credentials, location).

    Both parts may contain "@", so every split is tried and exactly one must be valid. With
    `has_fields`, the split without credentials takes precedence.
    """
    candidates = [("", text)] + [
        (text[: match.start()], text[match.end() :]) for match in re.finditer("@", text)
    ]
    candidates = [
        (credentials, location)
        for credentials, location in candidates
        if "/" not in credentials.partition(":")[0] and _is_location(location)
    ]
    if not candidates:
        raise CameraUrlError(
            "The camera URL is not of the form rtsp://user:password@host:port/path, with a port "
            "from 1 to 65535 and no space or # after the host."
        )
    if len(candidates) > 1 and not (has_fields and candidates[0] == ("", text)):
        raise CameraUrlError(f"It is unclear where user name and password end. {_USE_FIELDS_HINT}")
    return candidates[0]


def _is_location(text: str) -> bool:
    match = _LOCATION.fullmatch(text)
    return match is not None and 1 <= int(match["port"] or 1) <= 65535


def _decode_credential(text: str) -> str:
    """Percent-decode `text`, unless it cannot be the result of percent-encoding."""
    if re.search(r"[@#/? ]|%(?![0-9a-f]{2})", text, re.I):
        return text
    decoded = unquote(text)
    if "\ufffd" in decoded or not decoded.isprintable():
        return text
    if any(unquote(escape).isalnum() for escape in re.findall("%[0-7].", text)):
        # Letters and digits need no encoding, so "%41" may be literal text.
        raise CameraUrlError(
            f"It is unclear whether user name and password are percent-encoded. {_USE_FIELDS_HINT}"
        )
    return decoded
