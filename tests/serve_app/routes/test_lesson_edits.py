"""Corrections of a lesson, and conditional writes."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.serve_app.samples import START, add_lesson, get_error_field, list_marks

pytestmark = pytest.mark.usefixtures("room_with_history")


@pytest.mark.parametrize("subject", ["lesson", "camera"])
def test_one_of_several_writes_from_the_same_revision_succeeds(api, subject):
    path, field = (
        (add_lesson(api), "title") if subject == "lesson" else ("/v1/cameras/front", "area")
    )
    stale = {"If-Match": f'"{api.get(path).json()["revision"]}"'}
    with ThreadPoolExecutor(5) as executor:
        responses = list(
            executor.map(lambda text: api.patch(path, json={field: text}, headers=stale), "abcde")
        )
    assert sorted(response.status_code for response in responses) == [200, 412, 412, 412, 412]
    [winner] = [response.json() for response in responses if response.is_success]
    assert api.delete(path, headers=stale).status_code == 412
    current = api.get(path).json()
    assert (current[field], current["revision"]) == (winner[field], winner["revision"])
    assert api.delete(path, headers={"If-Match": f'"{current["revision"]}"'}).status_code == 204


def test_lesson_has_one_revision_in_every_response(api):
    lesson = api.post("/v1/rooms/7b/stage", json={"stage": "a"}).json()
    others = [
        api.get("/v1/rooms").json()["items"][0]["lesson"],
        api.get("/v1/rooms/7b/lessons").json()["items"][0],
        api.get(f"/v1/lessons/{lesson['id']}").json(),
    ]
    assert {other["revision"] for other in others} == {lesson["revision"]}


def test_template_is_cut_off_at_the_end_of_a_past_lesson(api):
    path = add_lesson(api, end=START + 900)
    lesson = api.patch(path, json={"template": "music"}).json()
    assert list_marks(lesson) == [("explanation", 0), ("listening", 600)]
    assert lesson["end"] == START + 900
    assert api.patch(path, json={"marks": lesson["marks"]}).status_code == 200


def test_template_extends_a_planned_lesson_up_to_the_next(api):
    start = time.time() // 1 + 3600
    path = add_lesson(api, start=start, end=start + 60)
    add_lesson(api, start=start + 1200, end=start + 1800)
    lesson = api.patch(path, json={"template": "general"}).json()
    assert (lesson["end"], len(lesson["marks"])) == (start + 1200, 3)


def test_shortening_a_lesson_loses_no_mark(api):
    path = add_lesson(api, end=START + 2700, template="music")
    marks = api.get(path).json()["marks"]
    assert api.patch(path, json={"end": START + 60}).json()["marks"] == marks
    assert api.patch(path, json={"title": "x", "marks": marks}).json()["marks"] == marks


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"end": START - 1}, "end"),
        ({"start": START + 601}, "start"),
        ({"marks": [{"stage": "a", "start": START + 600}]}, "marks"),
        ({"marks": [{"stage": "", "start": START}]}, "marks"),
        ({"title": "two\nlines"}, "title"),
        ({"title": "x" * 201}, "title"),
        ({"template": "absent"}, "template"),
    ],
)
def test_error_names_the_field_at_fault(api, change, field):
    assert get_error_field(api.patch(add_lesson(api), json=change)) == ["body", field]


def test_conflict_names_the_field_at_fault(api):
    add_lesson(api)
    api.post("/v1/tokens", json={"name": "ann"})
    responses = {
        "start": api.post("/v1/rooms/7b/lessons", json={"start": START + 1}),
        "name": api.post("/v1/tokens", json={"name": "ann"}),
        "id": api.post("/v1/cameras", json={"id": "front", "room": "8a", "url": "simulated"}),
    }
    for field, response in responses.items():
        assert (response.status_code, response.json()["field"]) == (409, field)
