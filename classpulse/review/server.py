"""The review page and its API. Video frames are held in memory only, and are never cached."""

import copy
import secrets
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.middleware.trustedhost import TrustedHostMiddleware

from classpulse.review.clips import Clip, build_clip
from classpulse.review.labels import ItemKind
from classpulse.review.lessons import Item
from classpulse.review.outputs import write_outputs
from classpulse.review.progress import TARGET_ANSWER_COUNT, Progress, compute_progress
from classpulse.review.session import ReviewSession
from classpulse.schemas.bundle import get_bundle_directory
from classpulse.schemas.errors import ClasspulseError, ConflictError, NotFoundError

HOST = "127.0.0.1"
PREFETCH_COUNT = 12
_STATUS_BY_ERROR: dict[type, int] = {NotFoundError: 404, ConflictError: 409}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


class QueuedItem(BaseModel):
    """It has nothing that reveals the prediction."""

    id: str
    kind: ItemKind
    lesson: str
    time: float


class State(BaseModel):
    reviewer: str
    behaviors: list[str]
    answer_count: int
    """On student-seconds."""
    target_count: int
    items: list[QueuedItem]


class Answer(BaseModel):
    item: str
    answer: str


class _ClipCache:
    """Decodes the upcoming items in the background, and keeps the previous one for undo."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(2, "clips")
        self._futures: dict[str, Future[Clip]] = {}

    def request_clip(self, item: Item) -> Future[Clip]:
        future = self._futures.get(item.id)
        if not future or (future.done() and future.exception()):
            future = self._futures[item.id] = self._executor.submit(build_clip, item)
        return future

    def prefetch_clips(self, items: list[Item]) -> None:
        self._futures = {item.id: self.request_clip(item) for item in items}


def create_app(session: ReviewSession, reviewer: str, token: str) -> FastAPI:
    lock, clips = threading.Lock(), _ClipCache()

    def check_token(authorization: Annotated[str, Header()] = "") -> None:
        if not secrets.compare_digest(authorization.encode(), f"Bearer {token}".encode()):
            raise HTTPException(401, "Open the link that `classpulse review` printed.")

    def build_state() -> State:
        items = session.list_next_items(PREFETCH_COUNT)
        answered = [item for item, _ in session.list_answers()]
        clips.prefetch_clips(items + answered[-1:])
        available_count = sum(len(lesson.design.rows) for lesson in session.lessons)
        return State(
            reviewer=reviewer,
            behaviors=session.behaviors,
            answer_count=sum(item.kind == "person" for item in answered),
            target_count=min(TARGET_ANSWER_COUNT, available_count),
            items=[
                QueuedItem(id=one.id, kind=one.kind, lesson=one.lesson.name, time=one.span["start"])
                for one in items
            ],
        )

    router = APIRouter(prefix="/api", dependencies=[Depends(check_token)])

    @router.get("/state")
    def get_state() -> State:
        with lock:
            return build_state()

    @router.post("/answers")
    def add_answer(answer: Answer) -> State:
        with lock:
            session.add_answer(answer.item, answer.answer, reviewer)
            return build_state()

    @router.post("/undo")
    def undo_answer() -> State:
        with lock:
            session.remove_last_answer()
            return build_state()

    @router.get("/clips/{item_id}")
    def get_clip(item_id: str) -> Clip:
        with lock:
            future = clips.request_clip(session.get_item(item_id))
        return future.result()

    @router.get("/progress")
    def get_progress() -> Progress:
        # An answer rebinds the session's labels, so a shallow copy is a snapshot.
        return compute_progress(copy.copy(session))

    @router.post("/outputs")
    def save_outputs() -> dict[str, str]:
        with lock:
            return {"directory": str(session.directory), "methods": write_outputs(session).methods}

    app = FastAPI(openapi_url=None)
    app.include_router(router)
    app.mount("/", StaticFiles(directory=get_bundle_directory("review"), html=True))
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])

    @app.exception_handler(ClasspulseError)
    def handle_error(_: Request, error: ClasspulseError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, _STATUS_BY_ERROR.get(type(error), 422))

    @app.middleware("http")
    async def add_headers(
        request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = await call_next(request)
        response.headers.update(_HEADERS)
        return response

    return app
