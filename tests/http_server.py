"""Serves an ASGI application over a real socket, in the test's process."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from tests.rtsp import wait_until


@contextmanager
def serve_app(app):
    """Run `app` on a loopback port, and yield its origin."""
    config = uvicorn.Config(
        app, lifespan="off", log_config=None, interface="asgi3", timeout_graceful_shutdown=0
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        wait_until(lambda: server.started, 30)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(10)
