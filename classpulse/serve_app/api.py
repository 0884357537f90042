"""The HTTP API. All state is in Redis, so any replica can serve any request."""

from fastapi import FastAPI
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from classpulse import __version__
from classpulse.analytics.reporting.recall import describe_recall
from classpulse.models.card import read_labels
from classpulse.schemas.settings import Settings, restore_secrets
from classpulse.schemas.teaching import load_teaching
from classpulse.serve_app.auth import Authenticator
from classpulse.serve_app.errors import register_error_handlers
from classpulse.serve_app.room_queries import RoomQueries
from classpulse.serve_app.routes.access import create_access_router
from classpulse.serve_app.routes.cameras import create_camera_router
from classpulse.serve_app.routes.export import create_export_router
from classpulse.serve_app.routes.lessons import create_lesson_router
from classpulse.serve_app.routes.live import create_live_router
from classpulse.serve_app.routes.monitoring import create_monitoring_router
from classpulse.serve_app.routes.pages import create_page_router
from classpulse.serve_app.routes.path_names import create_name_resolver
from classpulse.serve_app.routes.reports import create_report_router
from classpulse.serve_app.routes.rooms import create_room_router
from classpulse.serve_app.routes.timetables import create_timetable_router
from classpulse.store import Store

MAX_BODY_BYTES = 64 * 1024
MAX_TIMETABLE_BYTES = 2 * 2**20
GZIP_LEVEL = 4


class _BodyLimitMiddleware:
    """Limit timetable uploads to `MAX_TIMETABLE_BYTES` and other bodies to `MAX_BODY_BYTES`."""

    def __init__(self, app: ASGIApp) -> None:
        self._default_app = RequestBodyLimitMiddleware(app, max_body_size=MAX_BODY_BYTES)
        self._timetable_app = RequestBodyLimitMiddleware(app, max_body_size=MAX_TIMETABLE_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_timetable = scope.get("method") == "PUT" and scope["path"].endswith("/timetable")
        app = self._timetable_app if is_timetable else self._default_app
        await app(scope, receive, send)


def create_api(settings: Settings) -> FastAPI:
    settings = restore_secrets(settings)
    store = Store(settings)
    queries = RoomQueries(store, load_teaching(settings.teaching, read_labels(settings)))
    # FastAPI's documentation pages load their scripts from a CDN, so they are disabled.
    # Its trailing-slash redirects are absolute, so they would leave a proxy's sub-path.
    api = FastAPI(
        title="classpulse",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    api.router.dependencies.append(create_name_resolver(store))
    api.state.authenticator = Authenticator(settings, store)
    api.add_middleware(_BodyLimitMiddleware)
    api.add_middleware(GZipMiddleware, compresslevel=GZIP_LEVEL)  # It skips event streams.
    register_error_handlers(api)
    for router in (
        create_camera_router(store, settings),
        create_room_router(queries, settings),
        create_export_router(queries, settings),
        create_lesson_router(queries),
        create_timetable_router(queries),
        create_report_router(queries, describe_recall(settings)),
        create_live_router(queries, settings),
        create_access_router(store),
        create_page_router(),
        create_monitoring_router(queries),
    ):
        api.include_router(router)
    return api
