"""Time from navigation until a dashboard page shows its data, in a large simulated school.

    python -m benchmarks.dashboard

Chromium, the API and Redis share this machine. Each visit has an empty browser cache.
The CPU time is of all three together, and depends little on the machine's other load.
"""

import shutil
import tempfile
from pathlib import Path

import psutil
from playwright.sync_api import Browser, sync_playwright

from classpulse.cluster.local.redis_server import PrivateRedis
from classpulse.schemas.settings import Settings
from classpulse.serve_app.api import create_api
from classpulse.store import Store
from tests.browser.helpers import OFFLINE_FLAGS
from tests.browser.school import LESSON_SECONDS, add_live_room, add_past_lessons
from tests.http_server import serve_app

ROOM_COUNT = 300
LESSON_COUNT = 300
VISIT_COUNT = 3
# Per measurement: the route, and the text that shows that its data has been rendered.
PAGES = {
    f"{ROOM_COUNT} rooms": ("#/", f"{ROOM_COUNT} rooms"),
    f"{ROOM_COUNT} cameras": ("#/cameras", f"{ROOM_COUNT} cameras"),
    "lessons, first page": ("#/room/1a/lessons", "Trend"),
    f"all {LESSON_COUNT} lessons": ("#/room/1a/lessons", f"{LESSON_COUNT} lessons"),
}
_WAIT_SCRIPT = """(text) => document.body?.textContent.includes(text) &&
    new Promise((resolve) => requestAnimationFrame(() => resolve(performance.now())))"""


def get_cpu_seconds() -> float:
    process = psutil.Process()
    return sum(sum(item.cpu_times()[:4]) for item in (process, *process.children(recursive=True)))


def measure_visit(browser: Browser, url: str, text: str) -> tuple[float, float]:
    """Return the elapsed seconds and the CPU seconds."""
    with browser.new_page() as page:
        page.wait_for_timeout(1000)  # the new tab's start-up is no part of the visit
        cpu_start = get_cpu_seconds()
        page.goto(url, wait_until="commit")
        result = page.wait_for_function(_WAIT_SCRIPT, arg=text, polling=50, timeout=120_000)
        return result.json_value() / 1000, get_cpu_seconds() - cpu_start


def print_timings(redis_url: str) -> None:
    settings = Settings(
        redis_url=redis_url, secret_key="k" * 32, require_token=False, max_cameras=ROOM_COUNT
    )
    store = Store(settings)
    for number in range(1, ROOM_COUNT + 1):
        add_live_room(settings, store, f"{number}a")
    add_past_lessons(store, "1a", LESSON_COUNT, LESSON_SECONDS // 30)
    with serve_app(create_api(settings)) as origin, sync_playwright() as playwright:
        path = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=path, args=OFFLINE_FLAGS)
        for name, (route, text) in PAGES.items():
            visits = [measure_visit(browser, f"{origin}/{route}", text) for _ in range(VISIT_COUNT)]
            print(name, *(f"{wall:.2f} s ({cpu:.2f} CPU s)" for wall, cpu in visits), sep="; ")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        server = PrivateRedis(Path(directory))
        server.ensure_running()
        try:
            print_timings(server.url)
        finally:
            server.stop()
