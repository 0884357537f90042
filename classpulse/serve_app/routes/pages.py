"""The dashboard's static files and /docs. They contain no room data, so they need no token."""

import mimetypes

from fastapi import APIRouter, Response

from classpulse.analytics.reporting.assets import load_report_assets
from classpulse.schemas.bundle import get_bundle_directory

_PAGE_PATHS = {"index.html": "/", "docs.html": "/docs"}
# The built-in table: the system's can map .js to a type that browsers refuse for modules.
_MEDIA_TYPES = mimetypes.MimeTypes()


def create_page_router() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    directory = get_bundle_directory("dashboard")
    # A report shown in the dashboard inherits this policy, and needs its inline style and script.
    content_policy = (
        f"default-src 'self'; script-src 'self' {load_report_assets().script_source}; "
        "style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"
    )

    def add_static_route(name: str) -> None:
        content = (directory / name).read_bytes()
        media_type, _ = _MEDIA_TYPES.guess_file_type(name)
        has_hashed_name = name.startswith("assets/")
        headers = {
            "Content-Security-Policy": content_policy,
            "Cache-Control": "max-age=31536000, immutable" if has_hashed_name else "no-cache",
        }

        @router.get(_PAGE_PATHS.get(name, f"/{name}"))
        async def get_static_file() -> Response:
            return Response(content, media_type=media_type, headers=headers)

    for path in directory.rglob("*"):
        if path.is_file():
            add_static_route(path.relative_to(directory).as_posix())
    return router
