"""Polling and connection limits for server-sent event streams."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import BoundedSemaphore
from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import ServerSentEvent
from redis import RedisError

from classpulse.serve_app.auth import Credentials

MAX_STREAMS = 400
MAX_STREAM_SECONDS = 600

_KEEP_ALIVE = ServerSentEvent(comment="")

type EventIterator = AsyncIterator[ServerSentEvent]


class StreamLimiter:
    """Limits one API replica to `MAX_STREAMS` open event streams."""

    def __init__(self) -> None:
        self._slots = BoundedSemaphore(MAX_STREAMS)

    @contextmanager
    def acquire_slot(self) -> Iterator[None]:
        """Raise a 429 if no slot is free."""
        if not self._slots.acquire(blocking=False):
            raise HTTPException(429, f"The limit of {MAX_STREAMS} open event streams is reached.")
        try:
            yield
        finally:
            self._slots.release()


@dataclass(frozen=True)
class _EventPoller:
    """Produces the events of one request. FastAPI injects the fields."""

    request: Request
    credentials: Credentials
    seconds: Annotated[
        float,
        Query(ge=0, le=MAX_STREAM_SECONDS, description="Stream duration. Reconnect after it."),
    ] = MAX_STREAM_SECONDS

    async def poll_events(
        self, read_data: Callable[[], object | None], period_seconds: float
    ) -> EventIterator:
        """Call `read_data` in a thread every `period_seconds`, and send its result as JSON.

        A None result is sent as a comment, which tells the client that the connection is up.
        The stream ends after `seconds`, when the token is revoked, or when Redis fails.
        """

        def read_event() -> ServerSentEvent:
            self.request.app.state.authenticator.authenticate_token(self.credentials)
            data = read_data()
            return _KEEP_ALIVE if data is None else ServerSentEvent(data=data)

        deadline = time.monotonic() + self.seconds
        with suppress(HTTPException, RedisError):
            yield await run_in_threadpool(read_event)
            while time.monotonic() < deadline:
                await asyncio.sleep(period_seconds)
                yield await run_in_threadpool(read_event)


EventPoller = Annotated[_EventPoller, Depends()]
