"""Chromium, and the dashboard on the real API and a real Redis, without Ray."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.helpers import DESKTOP_VIEWPORT, OFFLINE_FLAGS, SUB_PATH, FaultyProxy
from tests.deployment.manifests import require_programs
from tests.http_server import serve_app

TIMEOUT_MS = 20_000
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="module")
def browser():
    require_programs("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=OFFLINE_FLAGS
        )


@pytest.fixture
def proxy(api):
    return FaultyProxy(api.app)


@pytest.fixture
def context(browser, proxy):
    """A script error, an alert, a blocked resource or a request outside `SUB_PATH` is a failure."""
    errors = []

    def accept_dialog(dialog):
        if dialog.type == "alert":
            errors.append(dialog.message)
        dialog.accept()

    def record_policy_violation(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    with serve_app(proxy) as origin:
        base_url = f"{origin}{SUB_PATH}/"
        allowed_prefixes = (base_url, "blob:", "data:", "file:")
        options = {"viewport": DESKTOP_VIEWPORT, "locale": "en-GB", "timezone_id": "Europe/Berlin"}
        with browser.new_context(base_url=base_url, **options) as context:
            context.set_default_timeout(TIMEOUT_MS)
            context.on(
                "request",
                lambda request: request.url.startswith(allowed_prefixes) or errors.append(request),
            )
            context.on("weberror", lambda error: errors.append(error.error))
            context.on("console", record_policy_violation)
            context.on("dialog", accept_dialog)
            yield context
    assert errors == []


@pytest.fixture
def page(context):
    """A page that is signed in as the owner, by the link that `up` prints."""
    page = context.new_page()
    page.goto("#token=the-token")
    return page
