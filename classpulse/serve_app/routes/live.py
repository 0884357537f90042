"""Server-sent event streams: a room's current counts, and a camera's skeletons.

FastAPI sends the response headers before it runs a generator endpoint. Each stream is therefore
opened in a dependency, which can still respond with 404 or 429 and is closed with the response.
An endpoint's return type describes the `data` of its events, for the OpenAPI document.
"""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack
from functools import lru_cache
from threading import Lock
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Depends
from fastapi.sse import EventSourceResponse

from classpulse.analytics.counting.readability import is_too_small
from classpulse.analytics.suggestions import generate_suggestions
from classpulse.models.card import Card, get_model_path, read_card
from classpulse.schemas.api.lessons import Suggestion
from classpulse.schemas.api.rooms import Room, RoomEvent
from classpulse.schemas.api.skeletons import SkeletonEvent
from classpulse.schemas.boxes import compute_box_sizes
from classpulse.schemas.pipeline.messages import KEYPOINTS, WindowMessage, select_latest_rows
from classpulse.schemas.settings import Settings
from classpulse.serve_app.auth import AdminAccess, ReaderAccess
from classpulse.serve_app.events import EventIterator, EventPoller, StreamLimiter
from classpulse.serve_app.room_queries import RoomQueries
from classpulse.store import Overview
from classpulse.store.cameras import CameraRecord

ROOM_POLL_SECONDS = 1
SKELETON_POLL_SECONDS = 0.25
# FastAPI describes event streams with `itemSchema` only. /docs and OpenAPI 3.1 tools read `schema`.
_STREAM_RESPONSE = {"content": {"text/event-stream": {"schema": {"type": "string"}}}}


def create_live_router(queries: RoomQueries, settings: Settings) -> APIRouter:
    router = APIRouter(
        prefix="/v1", default_response_class=EventSourceResponse, responses={200: _STREAM_RESPONSE}
    )
    store = queries.store
    card = read_card(get_model_path(settings))
    limiter = StreamLimiter()
    cache_lock = Lock()

    @lru_cache(1)
    def group_cameras_by_room(_second: int) -> dict[str, list[CameraRecord]]:
        """Cached, so that all open room streams share one read of the camera list per second."""
        records_by_room: dict[str, list[CameraRecord]] = {}
        for record in store.cameras.list_cameras():
            records_by_room.setdefault(record.spec.room, []).append(record)
        return records_by_room

    def read_room(room: str) -> Room:
        with cache_lock:
            records = group_cameras_by_room(int(time.monotonic())).get(room, [])
        schedules = store.rooms.get_schedules([room], time.time())
        overview = Overview(store.cameras.join_statuses(records, schedules), schedules)
        return queries.describe_rooms(overview)[0]

    def open_room_stream(
        room: str, _: ReaderAccess, poller: EventPoller
    ) -> Iterator[EventIterator]:
        queries.require_room(room)
        cache_key: object = None
        suggestions: list[Suggestion] = []

        def read_room_event() -> RoomEvent:
            nonlocal cache_key, suggestions
            state = read_room(room)
            if cache_key != (state.latest, state.lesson):
                cache_key = (state.latest, state.lesson)
                intervals = queries.list_lesson_intervals(state.lesson) if state.lesson else []
                suggestions = generate_suggestions(intervals, queries.teaching)
            return RoomEvent(**dict(state), t=time.time(), suggestions=suggestions)

        with limiter.acquire_slot():
            yield poller.poll_events(read_room_event, ROOM_POLL_SECONDS)

    def open_skeleton_stream(
        camera: str, access: AdminAccess, poller: EventPoller
    ) -> Iterator[EventIterator]:
        store.cameras.get_camera(camera)  # Raises for an unknown camera.

        def read_skeleton_event() -> SkeletonEvent | None:
            messages = list(iter(lambda: subscription.get_message(timeout=0), None))
            if not messages:
                return None
            latest_message = WindowMessage.unpack(messages[-1]["data"])
            return _build_skeleton_event(latest_message, card, settings.input_size)

        with ExitStack() as stack:
            with store.audit.record_change(access.name, "camera.view", camera):
                stack.enter_context(limiter.acquire_slot())
                subscription = stack.enter_context(store.streams.subscribe_to_windows(camera))
            yield poller.poll_events(read_skeleton_event, SKELETON_POLL_SECONDS)

    @router.get("/rooms/{room:path}/events")
    async def follow_room(
        events: Annotated[EventIterator, Depends(open_room_stream)],
    ) -> AsyncIterator[RoomEvent]:
        """One event per second: the room as in /v1/rooms, plus `t` and `suggestions`."""
        async for event in events:
            yield event  # type: ignore[misc]

    @router.get("/skeletons/{camera:path}")
    async def follow_skeletons(
        events: Annotated[EventIterator, Depends(open_skeleton_stream)],
    ) -> AsyncIterator[SkeletonEvent]:
        """One event per second: boxes and joints in fractions of the frame. They are not stored."""
        async for event in events:
            yield event  # type: ignore[misc]

    return router


def _build_skeleton_event(message: WindowMessage, card: Card, input_size: int) -> SkeletonEvent:
    frame_size = message.span.size
    boxes = message.boxes / np.tile(frame_size, 2)
    joints = select_latest_rows(message.windows)[:, KEYPOINTS].reshape(-1, 17, 3).astype(float)
    top_left, extent = boxes[:, None, :2], boxes[:, None, 2:] - boxes[:, None, :2]
    joints[..., :2] = top_left + joints[..., :2] * extent
    unreadable_counts = card.compute_unreadable_mask(compute_box_sizes(message.boxes)).sum(axis=0)
    return SkeletonEvent(
        size=frame_size,
        boxes=np.nan_to_num(boxes).round(4).tolist(),
        joints=np.nan_to_num(joints).round(4).tolist(),
        too_small=is_too_small(boxes, frame_size, input_size).tolist(),
        unreadable={
            label: int(count)
            for label, count in zip(card.labels, unreadable_counts, strict=True)
            if label in card.min_person_pixels
        },
    )
