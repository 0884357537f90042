"""A loopback relay through which FFmpeg uses a TLS connection whose certificate was checked.

FFmpeg can verify a certificate against a CA, but cannot pin one that is expired or names another
host, as most cameras' do.
"""

import selectors
import socket
import ssl
import threading
from contextlib import suppress

_CHUNK_BYTES = 1 << 16


def start_relay(camera: socket.socket, timeout: float) -> int:
    """Return a loopback port whose first client is joined to `camera`. The relay closes both."""
    listener = socket.create_server(("127.0.0.1", 0))
    listener.settimeout(timeout)
    port = listener.getsockname()[1]
    arguments = (listener, camera, timeout)
    threading.Thread(target=_relay_client, args=arguments, name="tls-relay", daemon=True).start()
    return port


def _relay_client(listener: socket.socket, camera: socket.socket, timeout: float) -> None:
    """Copy bytes in both directions until either side closes."""
    with suppress(OSError), camera, selectors.DefaultSelector() as selector:
        with listener:
            client, _ = listener.accept()
        with client:
            selector.register(client, selectors.EVENT_READ, (client, camera))
            selector.register(camera, selectors.EVENT_READ, (camera, client))
            while all(_copy_bytes(*key.data, timeout=timeout) for key, _ in selector.select()):
                pass


def _copy_bytes(source: socket.socket, target: socket.socket, *, timeout: float) -> bool:
    """Copy what is available. Return False at the end of `source`."""
    source.setblocking(False)  # a readable TLS socket may hold no application data
    target.settimeout(timeout)
    try:
        chunk = source.recv(_CHUNK_BYTES)  # larger than a TLS record, so none stays buffered
    except ssl.SSLWantReadError, BlockingIOError:
        return True
    target.sendall(chunk)
    return bool(chunk)
