"""The dashboard as a teacher uses it: run, correct, compare and download lessons."""

import csv
import time
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.browser.helpers import PHONE_VIEWPORT, check_layouts
from tests.browser.school import add_live_room, add_past_lessons, list_marks, write_varied_intervals
from tests.serve_app.samples import START, issue_token
from tests.service.samples import write_past_intervals

UNUSUAL_ROOM = "<img src=x onerror=alert(1)> 7/b? 音乐"


def get_button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def save_form(page, button_name):
    get_button(page, button_name).click()
    expect(page.locator("form[aria-busy=true]")).to_have_count(0)


@pytest.fixture
def lesson_path(api, store, settings):
    """A past lesson of 20 minutes: 5 with raised hands, 5 unseen, and 10 of group performance."""
    add_live_room(settings, store, "7b")
    write_past_intervals(store, "7b", START, 10, hands=12, asleep=1)
    write_past_intervals(store, "7b", START + 600, 20, standing=4)
    marks = [
        {"stage": "explanation", "start": START},
        {"stage": "group_performance", "start": START + 600},
    ]
    body = {"title": "Rounds", "start": START, "end": START + 1200, "marks": marks}
    return f"/v1/lessons/{api.post('/v1/rooms/7b/lessons', json=body).json()['id']}"


@pytest.fixture
def lesson_page(page, lesson_path):
    page.goto(f"#/lesson/{lesson_path.rpartition('/')[2]}")
    expect(page.get_by_label("Title", exact=True)).to_have_value("Rounds")
    return page


def test_buttons_stay_in_position_and_a_double_tap_counts_once(page, api, store, settings):
    add_live_room(settings, store, UNUSUAL_ROOM)
    page.set_viewport_size(PHONE_VIEWPORT)
    page.get_by_role("link", name=UNUSUAL_ROOM).click()
    assert "the-token" not in page.url
    expect(page.locator("h1")).to_have_text(UNUSUAL_ROOM)
    expect(get_button(page, "Group work")).to_be_visible()
    read_positions = """() => [...document.querySelectorAll('.button-grid button')]
        .filter((button) => button.checkVisibility()).map((b) => [b.offsetLeft, b.offsetTop])"""
    positions = page.evaluate(read_positions)

    get_button(page, "Start a lesson").dblclick()
    expect(page.get_by_role("link", name="Open the lesson")).to_be_visible()
    get_button(page, "Group work").dblclick()
    get_button(page, "Discussion").press("Enter")
    expect(get_button(page, "Discussion")).to_have_attribute("aria-pressed", "true")
    expect(get_button(page, "Discussion")).to_be_focused()
    assert page.evaluate(read_positions) == positions

    page.get_by_text("More stages and plans").click()
    page.get_by_role("textbox", name="Another stage").fill("Silent <b>reading")
    page.keyboard.press("Enter")
    get_button(page, "Stop the lesson").click()
    expect(page.get_by_text("Stopped at")).to_be_visible()
    stages = [stage for stage, _ in list_marks(api, quote(UNUSUAL_ROOM))]
    assert stages == ["group_work", "discussion", "Silent <b>reading"]
    get_button(page, "Undo").click()
    expect(page.get_by_text("Silent <b>reading for 0:")).to_be_visible()


def test_room_page_is_accessible_and_a_reader_has_no_controls(page, api, store, settings):
    start = time.time() // 30 * 30 - 2100
    add_live_room(settings, store, "7b")
    write_varied_intervals(store, "7b", start, 30)
    write_varied_intervals(store, "7b", start + 990, 37)
    stages = {"do_now": 0, "explanation": 300, "group_work": 900, "discussion": 1620}
    marks = [{"stage": stage, "start": start + offset} for stage, offset in stages.items()]
    api.post("/v1/rooms/7b/lessons", json={"title": "Fractions", "start": start, "marks": marks})
    page.goto("#/room/7b")
    expect(page.locator("canvas")).to_have_count(5)
    check_layouts(page, "room")

    token = issue_token(api, rooms=["7b"])["Authorization"].split()[1]
    page.goto(f"#token={token}")
    expect(page.get_by_role("link", name="Cameras")).to_have_count(0)
    page.get_by_role("link", name="7b").click()
    expect(page.get_by_text("Fractions is on")).to_be_visible()
    expect(get_button(page, "Stop the lesson")).to_have_count(0)


def test_chart_shows_values_gaps_and_zoom_by_pointer_and_keyboard(lesson_page):
    page, chart = lesson_page, lesson_page.get_by_role("slider")
    readings = page.locator(".chart-title b")
    plot = page.locator(".u-over").first
    width = plot.bounding_box()["width"]
    plot.hover(position={"x": width / 8, "y": 20})
    expect(readings).to_have_text(["3.0%", "0.0%", "2.5%", "0.0%", "40.0"])
    plot.hover(position={"x": 3 * width / 8, "y": 20})
    expect(page.locator(".chart-caption")).to_have_text("Not seen")
    page.mouse.down()
    plot.hover(position={"x": width / 8, "y": 20})
    page.mouse.up()
    expect(page.locator(".chart-bands span")).to_have_text(["Explanation"])

    chart.press("End")
    expect(readings).to_have_text([*["not measured"] * 3, "10.0%", "40.0"])
    expect(page.locator(".chart-bands span")).to_have_text(["Group performance"])
    chart.press("Escape")
    expect(page.locator(".chart-bands span")).to_have_count(2)
    expect(page.get_by_role("row", name="Group performance")).to_contain_text(
        "10:00\N{EN DASH}20:00"
    )
    check_layouts(page, "lesson")


def test_lesson_edits_keep_what_others_changed(lesson_page, lesson_path, api):
    page = lesson_page

    def add_mark_elsewhere(stage, offset):
        marks = [*api.get(lesson_path).json()["marks"], {"stage": stage, "start": START + offset}]
        api.patch(lesson_path, json={"marks": marks}).raise_for_status()

    page.get_by_label("Title", exact=True).fill("Canons")
    get_button(page, "Add a stage").click()
    new_row = page.get_by_role("group", name="Stage 3")
    new_row.get_by_role("combobox").fill("Do now")
    add_mark_elsewhere("discussion", 1000)
    new_row.get_by_label("From").fill("1.8")
    save_form(page, "Save stages")
    expect(new_row.get_by_role("alert")).to_contain_text("as in 1:45")
    new_row.get_by_label("From").fill("1:45")
    save_form(page, "Save stages")
    add_mark_elsewhere("plenary", 1100)
    api.patch(lesson_path, json={"title": "Fugues"})
    save_form(page, "Save")
    expect(page.get_by_text("Someone else has changed this to “Fugues”")).to_be_visible()
    save_form(page, "Save")
    expect(page.locator("h1")).to_have_text("Canons")
    marks = list_marks(api)
    assert [start - START for _, start in marks] == [0, 105, 600, 1000, 1100]

    get_button(page, "Use the music plan").click()
    expect(page.get_by_text("Replaced the stages")).to_be_visible()
    assert list_marks(api) != marks
    get_button(page, "Undo").click()
    expect(page.get_by_text("Undone.")).to_be_visible()
    get_button(page, "Remove the lesson").click()
    expect(page.get_by_text("No lesson in this period")).to_be_visible()
    get_button(page, "Undo").click()
    expect(page.get_by_role("link", name="Canons")).to_be_visible()
    assert list_marks(api) == marks


def test_report_survives_a_reload_and_works_as_a_file(lesson_page, browser, tmp_path):
    page = lesson_page
    with page.expect_download() as download:
        get_button(page, "Download spreadsheet").click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        first_row = next(csv.DictReader(file))
    assert (first_row["stage_label"], first_row["timezone"]) == ("Explanation", "Europe/Berlin")

    page.get_by_role("link", name="Open the report").click()
    page.reload()
    expect(page.frame_locator("iframe").locator("canvas")).to_have_count(5)
    with page.expect_download() as download:
        get_button(page, "Save as a file").click()
    download.value.save_as(report_path := tmp_path / "report.html")

    page.goto(report_path.as_uri())
    page.get_by_role("slider").press("Home")
    expect(page.locator(".chart-caption")).to_have_text("0:00 \N{EN DASH} 0:30 · Explanation")
    check_layouts(page, "report")
    assert page.pdf(path=tmp_path / "report.pdf").count(b"/Subtype /Image") >= 5
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(report_path.as_uri())
        expect(page.get_by_role("row", name="Explanation")).to_contain_text("3.0%")


def test_lessons_are_listed_in_full_compared_planned_and_exported(page, api, store, settings):
    add_live_room(settings, store, "7b")
    add_past_lessons(store, "7b", count=60, interval_count=4)
    page.goto("#/room/7b/lessons")
    expect(page.get_by_text("60 lessons", exact=True)).to_be_visible()
    check_layouts(page, "lessons")
    get_button(page, "Show more lessons").click()
    expect(page.get_by_role("link", name="Report of")).to_have_count(60)
    page.get_by_label("Class or title").select_option("Music")
    expect(page.get_by_role("slider")).to_have_attribute("aria-valuemax", "20")

    page.get_by_label("From", exact=True).fill("2027-02-02")
    page.get_by_label("To", exact=True).fill("2027-02-01")
    get_button(page, "Download CSV").click()
    expect(page.get_by_label("To", exact=True)).to_have_accessible_description(
        "To must not be before From."
    )

    page.get_by_text("Plan a lesson, or add a past one").click()
    form = page.get_by_role("form", name="Plan a lesson")
    for label, text in (("Date", "2090-01-02"), ("Start", "09:00"), ("End", "09:45")):
        form.get_by_label(label).fill(text)
    form.get_by_label("Plan").select_option("music")
    get_button(page, "Add the lesson").click()
    expect(page.get_by_text("This lesson is planned.")).to_be_visible()
    page.get_by_label("Start", exact=True).fill("2090-01-02T08:30")
    save_form(page, "Save")
    lesson = api.get(f"/v1/lessons/{page.url.rpartition('/')[2]}").json()
    assert lesson["end"] - lesson["start"] == 4500
    assert lesson["marks"][0]["start"] == lesson["start"]
