"""Lessons and stages are exact to the second through the store and the API."""

import pytest

from classpulse.schemas.pipeline.views import View
from tests.analytics.scripts import count_intervals, make_lesson
from tests.serve_app.samples import START


@pytest.fixture
def counted_room(api, store):
    """Three minutes with a teacher, and one sleeper among five students."""
    view = View(teacher_zone=[(0, 0), (0.09, 0), (0.09, 0.4), (0, 0.4)])
    messages = make_lesson(["S" * 180, "z" * 180, *["." * 180] * 4], start=int(START), view=view)
    store.history.insert_missing(count_intervals(messages, withhold=True))


def create_lesson(api, start, end):
    body = {"start": START + start, "end": START + end}
    return "/v1/lessons/" + api.post("/v1/rooms/room/lessons", json=body).json()["id"]


def test_lesson_and_corrected_stages_are_exact_to_the_second(api, counted_room):
    path = create_lesson(api, 17, 122)
    starts = {"explanation": 17, "movement": 58.7, "demonstration": 61.2}
    marks = [{"stage": stage, "start": START + start} for stage, start in starts.items()]
    api.patch(path, json={"marks": marks}).raise_for_status()
    lesson = api.get(path).json()
    whole = lesson["whole"]
    assert (whole["coverage"], whole["teacher_seconds"]) == (1, 105)
    assert (whole["seconds"]["sleeping"], whole["time_share"]["sleeping"]) == (103, 0.2)
    assert {name: stage["teacher_seconds"] for name, stage in lesson["stages"].items()} == {
        "explanation": 42,
        "movement": 2,
        "demonstration": 61,
    }
    assert "was not analysed" not in api.get(f"{path}/report").text


def test_time_without_intervals_lowers_the_coverage_of_a_lesson(api, counted_room):
    path = create_lesson(api, -60, 540)
    assert api.get(path).json()["whole"]["coverage"] == 0.3
    assert "Only 30% of this lesson was seen" in api.get(f"{path}/report").text


@pytest.mark.parametrize("path", ["", "/room/intervals", "/room/export?format=json"])
def test_counts_per_second_are_not_served(api, counted_room, path):
    text = api.get(f"/v1/rooms{path}").text
    assert "time_share" in text and "timeline" not in text
