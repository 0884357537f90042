"""Rejection of link-local and cloud metadata addresses, where clouds serve credentials."""

import socket
from contextlib import suppress
from ipaddress import IPv6Address, ip_address

from classpulse.video.live.urls import CameraUrl, CameraUrlError

_METADATA_ADDRESSES = {ip_address("fd00:ec2::254"), ip_address("100.100.100.200")}


def is_forbidden(address: str) -> bool:
    ip = ip_address(address)
    ip = (ip.ipv4_mapped if isinstance(ip, IPv6Address) else None) or ip
    return ip.is_link_local or ip in _METADATA_ADDRESSES


def reject_link_local(url: CameraUrl, *, resolve: bool) -> None:
    """Raise CameraUrlError if the host of `url` is a forbidden address, in any notation.

    Host names are checked only if `resolve` is true, because that needs a DNS query.
    """
    with suppress(OSError):  # an unresolved name, or an invalid host that fails on connection
        resolve_addresses(url, flags=0 if resolve else socket.AI_NUMERICHOST)


def resolve_addresses(url: CameraUrl, flags: int = 0) -> list[str]:
    """Return the host's addresses. Raises CameraUrlError if any is forbidden, or OSError."""
    try:
        records = socket.getaddrinfo(url.host, None, type=socket.SOCK_STREAM, flags=flags)
    except ValueError:
        raise socket.gaierror(socket.EAI_NONAME, "the host name is invalid") from None
    addresses = [str(address[0]) for *_, address in records]
    if any(map(is_forbidden, addresses)):
        raise CameraUrlError("Link-local and cloud metadata addresses are refused.")
    return addresses
