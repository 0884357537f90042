"""The dashboard never shows old data as live, and loses no tap."""

import time

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import check_layouts
from tests.browser.school import STUDENT_COUNT, add_live_room, list_marks
from tests.serve_app.samples import issue_token

BANNER = "No connection to the service."


@pytest.mark.parametrize("fault", ["silent", "lost_replies"])
def test_a_drop_is_shown_and_taps_keep_their_time(fault, page, proxy, api, store, settings):
    add_live_room(settings, store, "7b")
    cameras_page = page.context.new_page()
    cameras_page.goto("#/cameras")
    expect(cameras_page.get_by_text("Streaming")).to_be_visible()
    # This device's clock is an hour fast.
    page.evaluate("() => { const now = Date.now; Date.now = () => now() + 3_600_000; }")
    page.goto("#/room/7b")
    expect(page.locator(".counts")).to_contain_text(str(STUDENT_COUNT))

    proxy.fault, drop_time = fault, time.time()
    page.get_by_role("button", name="Explanation").click()
    tap_time = time.time()
    expect(page.get_by_text(BANNER)).to_be_visible()
    expect(page.locator(".counts")).to_have_count(0)
    expect(cameras_page.get_by_text("Not known")).to_be_visible()
    assert time.time() - drop_time < 10
    page.get_by_role("button", name="Group work").click()
    expect(page.get_by_text("2 taps will be sent")).to_be_visible()

    proxy.fault = None
    expect(page.get_by_text(BANNER)).to_have_count(0)
    expect(page.locator(".counts")).to_be_visible()
    page.wait_for_function("() => !Object.keys(localStorage).some((key) => key.includes(':tap.'))")
    (first_stage, first_start), (second_stage, _) = list_marks(api)
    assert (first_stage, second_stage) == ("explanation", "group_work")
    assert drop_time - 2 < first_start < tap_time + 1


def test_a_page_reloaded_during_a_restart_recovers_with_its_tap(page, proxy, api, store, settings):
    add_live_room(settings, store, "7b")
    page.goto("#/room/7b")
    expect(page.locator(".counts")).to_be_visible()
    proxy.fault = "restarting"
    page.get_by_role("button", name="Discussion").click()
    page.reload()
    expect(page.get_by_text(BANNER)).to_be_visible()
    proxy.fault = None
    expect(page.get_by_text("Discussion at")).to_be_visible()
    expect(page.locator(".counts")).to_be_visible()
    assert [stage for stage, _ in list_marks(api)] == ["discussion"]


def test_sign_in_holds_across_tabs_and_says_why_it_ended(context, api):
    token = issue_token(api)["Authorization"].split()[1]
    page, other_page = context.new_page(), context.new_page()
    other_page.goto("")
    page.goto("")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("That token is wrong")).to_be_visible()
    check_layouts(page, "sign-in")
    page.get_by_label("Token").fill(f" “{token}” ")
    page.keyboard.press("Enter")
    for tab in (page, other_page):
        expect(tab.get_by_role("heading", name="Rooms")).to_be_visible()
    api.delete("/v1/tokens/ann")
    for tab in (page, other_page):
        expect(tab.get_by_text("because your token was revoked")).to_be_visible()


def test_swagger_ui_calls_the_api_under_the_sub_path(context):
    page = context.new_page()
    page.goto("docs")
    page.locator('[data-path="/healthz"]').click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/healthz") as response:
        page.get_by_role("button", name="Execute").click()
    assert response.value.ok
