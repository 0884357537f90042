"""Checks for TCP ports that can be bound."""

import secrets
import socket
from contextlib import suppress

from classpulse.schemas.errors import ClasspulseError

CANDIDATE_PORTS = range(20000, 32000)
"""Below the kernel's ephemeral range, so that no outgoing connection takes the chosen port."""


def find_free_port() -> int:
    while True:
        port = secrets.choice(CANDIDATE_PORTS)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def check_port(host: str, port: int) -> None:
    """Raise `ClasspulseError` if `port` cannot be bound on `host`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise ClasspulseError(
            f"Cannot listen on port {port} of {host}: {error.strerror}. Give another --port."
        ) from None
