"""TCP and TLS connections to a camera, with the address guard and the certificate check."""

import hashlib
import socket
import ssl
from dataclasses import dataclass
from functools import cache

from classpulse.schemas.api.certificates import CA_PIN
from classpulse.schemas.errors import ClasspulseError
from classpulse.video.live.addresses import resolve_addresses
from classpulse.video.live.urls import CameraUrl

CONNECTION_REFUSED = "connection refused: check the host and port"
NO_ANSWER = "timed out: the camera does not answer"
NO_VIDEO = "timed out: the camera sends no video"
NO_SUCH_PATH = "the camera has no stream at this path"
STREAM_ENDED = "the stream ended"
CONNECTION_CLOSED = "the camera closed the connection"

_RESET_HINT = "If that is expected, reset the camera's certificate_pin"


class LoginRefusedError(ClasspulseError):
    def __init__(self, message: str = "the camera refused the user name or password") -> None:
        super().__init__(message)


@dataclass
class CertificatePin:
    """What a camera's certificate must be. The first TLS connection sets a `value` of None."""

    value: str | None = None
    """The certificate's SHA-256 in hexadecimal, or CA_PIN for any that a trusted CA issued."""


def open_socket(url: CameraUrl, pin: CertificatePin, timeout: float) -> socket.socket:
    """Return a connected socket, whose certificate has been checked if `url` uses TLS.

    Raises ClasspulseError, or an OSError for `describe_socket_error`.
    """
    if not url.uses_tls:
        return _connect_tcp(url, timeout)
    if pin.value in (None, CA_PIN):
        try:
            connection = _connect_tls(url, timeout, verify=True)
            pin.value = CA_PIN
            return connection
        except ssl.SSLCertVerificationError as error:
            if pin.value:
                raise ClasspulseError(
                    f"the camera's certificate no longer verifies ({error.verify_message}), so no "
                    f"login was sent. {_RESET_HINT}"
                ) from None
    connection = _connect_tls(url, timeout, verify=False)
    fingerprint = hashlib.sha256(connection.getpeercert(binary_form=True) or b"").hexdigest()
    pin.value = pin.value or fingerprint
    if fingerprint != pin.value:
        connection.close()
        raise ClasspulseError(
            f"the camera's certificate has changed to SHA-256 {fingerprint}, so no login was "
            f"sent. {_RESET_HINT}"
        )
    return connection


def describe_socket_error(error: OSError) -> str:
    """Return the cause, without the URL."""
    match error:
        case ConnectionRefusedError():
            return CONNECTION_REFUSED
        case TimeoutError():
            return NO_ANSWER
        case ConnectionError():
            return CONNECTION_CLOSED
        case ssl.SSLError():
            return f"TLS failed ({error.reason}): check that this port uses TLS 1.2 or later"
        case _:
            return error.strerror or type(error).__name__


def _connect_tcp(url: CameraUrl, timeout: float) -> socket.socket:
    """Connect to the checked addresses, so that a second DNS answer cannot evade the guard."""
    *first_addresses, last_address = resolve_addresses(url)
    for address in first_addresses:
        try:
            return socket.create_connection((address, url.port), timeout)
        except OSError:
            continue
    return socket.create_connection((last_address, url.port), timeout)


def _connect_tls(url: CameraUrl, timeout: float, *, verify: bool) -> ssl.SSLSocket:
    with _connect_tcp(url, timeout) as connection:  # wrapping detaches its descriptor
        return _create_tls_context(verify).wrap_socket(connection, server_hostname=url.host)


@cache
def _create_tls_context(verify: bool) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.set_ciphers("DEFAULT:!aNULL:@SECLEVEL=1")  # older cameras have 1024-bit keys
    return context
