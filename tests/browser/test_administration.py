"""The dashboard as an administrator uses it: cameras, zones, rooms, timetables and access."""

import json
import re

import pytest
from playwright.sync_api import expect

from classpulse.schemas.api.cameras import CameraStatus
from tests.browser.helpers import check_layouts
from tests.browser.school import add_live_room
from tests.rtsp import wait_until
from tests.serve_app.samples import CAMERA, PASSWORD, make_adaptation, read_stored_source
from tests.service.samples import add_leased_camera, make_window_message

TRIANGLE = [[0.7, 0.7], [0.9, 0.7], [0.9, 0.9]]
STREAMING = CameraStatus(state="streaming")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    expect(page.locator("form[aria-busy=true]")).to_have_count(0)


def test_failing_cameras_come_first_and_names_sort_naturally(page, store, settings):
    for room in ("10a", "2b", "1a"):
        add_live_room(settings, store, room)
    add_live_room(settings, store, "9c", "retrying", "connection refused")
    expect(page.locator(".room-card h2")).to_have_text(["1a", "2b", "9c", "10a"])
    check_layouts(page, "rooms")
    page.get_by_role("link", name="1 camera failing", exact=True).click()
    names = page.get_by_role("rowheader")
    expect(names).to_have_text([f"{room} front" for room in ("9c", "1a", "2b", "10a")])
    expect(page.get_by_role("row", name="9c")).to_contain_text("connection refused")
    check_layouts(page, "cameras")
    page.get_by_role("searchbox").fill("10A")
    expect(names).to_have_text(["10a front"])


def test_a_camera_is_added_tested_edited_moved_and_removed(page, api, store, settings):
    add_live_room(settings, store, "7b")
    page.goto("#/cameras?room=7b")
    page.get_by_label("Camera name").fill("front")
    page.get_by_label("Address").fill("camera one")
    click_button(page, "Add and test")
    expect(page.get_by_role("group", name="Which students")).to_contain_text("Choose one.")
    page.get_by_label("Other students").check()
    click_button(page, "Add and test")
    expect(page.get_by_label("Address")).to_have_accessible_description(re.compile("must be rtsp"))
    expect(page.get_by_label("Address")).to_be_focused()
    page.get_by_label("Address").fill(CAMERA["url"])
    click_button(page, "Add and test")
    expect(page.get_by_text(re.compile("Test at .* failed: .*refused"))).to_be_visible()
    expect(page.get_by_label("Other students")).to_be_checked()
    assert len({camera["area"] for camera in api.get("/v1/cameras").json()["items"]}) == 2

    address = page.get_by_label("Address")
    address.fill(address.input_value().replace("/live", "/other"))
    click_button(page, "Save and test")
    source = read_stored_source(store)
    assert (source.password, source.address) == (PASSWORD, "rtsp://127.0.0.1:1/other")

    page.get_by_role("combobox", name="Room").fill("8c")
    click_button(page, "Save the room")
    assert api.get("/v1/cameras/front").json()["room"] == "8c"
    click_button(page, "Remove")
    expect(page.get_by_role("rowheader")).to_have_text(["7b front"])
    click_button(page, "Undo")
    page.get_by_role("link", name="front", exact=True).click()
    expect(page.get_by_label("Address")).to_be_visible()
    assert read_stored_source(store) == source
    api.delete("/v1/cameras/front")
    expect(page.get_by_text("There is no camera with this id.")).to_be_visible()


def test_zones_are_drawn_moved_undone_and_merged(page, api, store):
    origin = add_leased_camera(store, room="7b")
    page.goto("#/camera/front")

    def has_people():
        store.cameras.write_statuses([(origin.camera, origin.epoch, STREAMING, {})])
        store.streams.publish_window(make_window_message(origin, 0))
        page.wait_for_timeout(200)
        return page.get_by_text("6 people in view.").count()

    wait_until(has_people, 20)
    page.get_by_role("button", name="Draw a zone to ignore").press("Enter")
    for key in ["Enter", "ArrowUp", "Enter", "ArrowUp", "Enter"]:
        page.keyboard.press(key)
    click_button(page, "Save zones")
    expect(page.get_by_text("has no area")).to_be_visible()
    click_button(page, "Undo a step")
    for key in ["ArrowLeft"] * 4 + ["Enter"]:
        page.get_by_role("button", name="Set a corner").press(key)
    click_button(page, "Draw the teacher's zone")
    view = page.locator(".camera-view")
    box = view.bounding_box()
    positions = [
        {"x": x * box["width"], "y": y * box["height"]}
        for x, y in ((0.1, 0.1), (0.4, 0.1), (0.1, 0.4), (0.2, 0.2))
    ]
    for position in positions[:3]:
        view.click(position=position)
    api.patch("/v1/cameras/front", json={"ignore_zones": [TRIANGLE]})  # from another tab
    click_button(page, "Save zones")
    camera = api.get("/v1/cameras/front").json()
    assert camera["ignore_zones"] == [[[0.5, 0.5], [0.5, 0.475], [0.4, 0.45]], TRIANGLE]
    wait_until(has_people, 20)
    check_layouts(page, "camera")

    page.get_by_role("button", name="Teacher, corner 1").drag_to(view, target_position=positions[3])
    click_button(page, "Remove “Ignored 2”")
    click_button(page, "Undo a step")
    click_button(page, "Remove “Ignored 1”")
    click_button(page, "Save zones")
    camera = api.get("/v1/cameras/front").json()
    assert camera["ignore_zones"] == [TRIANGLE]
    assert camera["teacher_zone"][0] == pytest.approx([0.2, 0.2], abs=0.01)


def test_a_timetable_keeps_its_time_zone_and_an_empty_room_is_removed(page, api, store, settings):
    add_live_room(settings, store, "7b")
    page.goto("#/room/7b/setup")
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    rows = b"day,start,end,title\nMonday,09:00,09:45,Maths\n"
    page.get_by_label("Timetable file").set_input_files(
        {"name": "plan.csv", "mimeType": "text/csv", "buffer": rows}
    )
    click_button(page, "Import")
    page.reload()
    expect(page.get_by_label("Time zone")).to_have_value("Asia/Tokyo")
    expect(page.get_by_role("row", name="Maths").first).to_contain_text("09:00 \N{EN DASH} 09:45")
    check_layouts(page, "setup")

    api.patch("/v1/cameras/7b front", json={"room": "8c"})
    click_button(page, "Remove the room")
    expect(page.locator(".room-card h2")).to_have_text(["8c"])
    click_button(page, "Undo")
    expect(page.locator(".room-card h2")).to_have_text(["7b", "8c"])


def test_access_is_given_listed_and_revoked(page, api, store, settings):
    add_live_room(settings, store, "7b")
    page.get_by_role("link", name="Access").click()
    page.get_by_label("Name").fill("Ms Okafor")
    page.get_by_role("combobox", name="Room").fill("7B")
    click_button(page, "Give access")
    expect(page.get_by_text("There is no room “7B”")).to_be_visible()
    page.get_by_role("combobox", name="Room").fill("7b")
    click_button(page, "Give access")
    token = page.get_by_label("Sign-in link").input_value().partition("#token=")[2]
    headers = {"Authorization": f"Bearer {token}"}
    assert api.get("/v1/me", headers=headers).json()["rooms"] == ["7b"]
    click_button(page, "Done")
    check_layouts(page, "access")

    click_button(page, "Revoke Ms Okafor")
    expect(page.get_by_text("Only the owner's token")).to_be_visible()
    assert api.get("/v1/me", headers=headers).status_code == 401
    click_button(page, "Undo")
    expect(page.get_by_role("row", name="Ms Okafor")).to_contain_text("Teacher")


@pytest.mark.parametrize("route", ["#/room/7b/setup", "#/camera/7b front"])
def test_an_adaptation_is_uploaded_removed_and_restored(route, page, store, settings):
    def upload_text(text):
        file = {"name": "adaptation.json", "mimeType": "application/json", "buffer": text.encode()}
        page.get_by_label("Adaptation file").set_input_files(file)
        click_button(page, "Use this file")

    add_live_room(settings, store, "7b")
    page.goto(route)
    upload_text("not JSON")
    expect(page.get_by_text("This is not a file that")).to_be_visible()
    upload_text(json.dumps(make_adaptation(settings)))
    description = page.get_by_text("a: sleeping, from 300 answers.")
    expect(description).to_be_visible()
    click_button(page, "Remove the adaptation")
    expect(description).to_have_count(0)
    click_button(page, "Undo")
    expect(description).to_be_visible()
