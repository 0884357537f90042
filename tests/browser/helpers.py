"""Page checks, and the real API behind a proxy that can fail."""

import asyncio
import os
from pathlib import Path

from starlette.responses import PlainTextResponse

AXE_PATH = Path(__file__).parents[2] / "web/node_modules/axe-core/axe.min.js"
SUB_PATH = "/school/classpulse"
OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PHONE_VIEWPORT = {"width": 360, "height": 740}
DESKTOP_VIEWPORT = {"width": 1280, "height": 900}


def check_accessibility(page):
    """Fail on any violation of axe's default rules (WCAG A and AA, and its best practices)."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_PATH.read_text() + "; null")
    script = "axe.run({resultTypes: ['violations'], iframes: false}).then((r) => r.violations)"
    violations = [
        (violation["id"], node["html"], node["failureSummary"])
        for violation in page.evaluate(script)
        for node in violation["nodes"]
    ]
    assert violations == []


def check_layouts(page, name):
    """Check light on a desktop and dark on a phone. With SCREENSHOTS=DIRECTORY, save both."""
    for scheme, viewport in (("dark", PHONE_VIEWPORT), ("light", DESKTOP_VIEWPORT)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(viewport)
        page.evaluate("new Promise((r) => requestAnimationFrame(() => requestAnimationFrame(r)))")
        if directory := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(directory, f"{name}-{scheme}.png"), full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
        check_accessibility(page)


class FaultyProxy:
    """Publishes `app` under `SUB_PATH`. `fault` is one of:

    - None
    - "silent": requests and open streams hang, as after a network drop
    - "lost_replies": requests take effect, but nothing comes back
    - "restarting": the API answers 503, while the page's files still load
    """

    def __init__(self, app):
        self._app = app
        self.fault = None

    async def __call__(self, scope, receive, send):
        async def send_unless_dropped(message):
            if self.fault in ("silent", "lost_replies"):
                await asyncio.Future()
            await send(message)

        if not scope["path"].startswith(f"{SUB_PATH}/"):
            return await PlainTextResponse("", 404)(scope, receive, send)
        scope["path"] = scope["path"].removeprefix(SUB_PATH)
        scope["raw_path"] = scope["raw_path"].removeprefix(SUB_PATH.encode())
        if self.fault == "silent":
            await asyncio.Future()
        is_down = self.fault == "restarting" and scope["path"].startswith("/v1/")
        app = PlainTextResponse("", 503) if is_down else self._app
        await app(scope, receive, send_unless_dropped)
