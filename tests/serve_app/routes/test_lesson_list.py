"""Pages of a room's lessons, and the cache of their totals."""

import time

import pytest

from classpulse.serve_app.room_queries import RoomQueries
from tests.serve_app.samples import START, add_lesson
from tests.service.samples import write_past_intervals

pytestmark = pytest.mark.usefixtures("room_with_history")


def list_lessons(api, **parameters):
    return api.get("/v1/rooms/7b/lessons", params=parameters).json()


@pytest.mark.parametrize("order", ["oldest", "newest"])
def test_pages_list_each_overlapping_lesson_once(api, order):
    starts = [START + 100.1 * index for index in range(9)]
    for start in starts:
        add_lesson(api, start=start, end=start + 90)
    query = {"order": order, "limit": 3, "start": starts[1] + 1, "end": starts[8]}
    pages = [list_lessons(api, **query)]
    while pages[-1]["next"]:
        pages.append(list_lessons(api, **query, cursor=pages[-1]["next"]))
    listed = [lesson["start"] for page in pages for lesson in page["items"]]
    assert (len(pages), listed) == (3, sorted(starts[1:8], reverse=order == "newest"))


def test_planned_lessons_are_listed_only_up_to_a_future_end(api):
    add_lesson(api, start=time.time() + 600, end=time.time() + 900)
    assert list_lessons(api) == {"items": [], "next": None}
    assert [item["whole"] for item in list_lessons(api, end=time.time() + 999)["items"]] == [None]


def test_totals_are_cached_until_the_lesson_or_its_intervals_change(api, store, monkeypatch):
    start = START - 86400
    path = add_lesson(api, start=start, end=start + 600)
    write_past_intervals(store, "7b", start, count=10, hands=4, asleep=1)

    def assert_list_matches_detail():
        expected = api.get(path).json()["whole"]
        assert list_lessons(api)["items"][0]["whole"] == expected
        with monkeypatch.context() as patch:
            patch.delattr(RoomQueries, "list_lesson_intervals")
            assert list_lessons(api)["items"][0]["whole"] == expected
        return str(expected)

    results = {assert_list_matches_detail()}
    write_past_intervals(store, "7b", start + 300, count=10, hands=4)
    results.add(assert_list_matches_detail())
    api.patch(path, json={"marks": [{"stage": "listening", "start": start}]})
    results.add(assert_list_matches_detail())
    api.delete("/v1/rooms/7b/intervals", params={"start": start + 60, "end": start + 120})
    results.add(assert_list_matches_detail())
    assert len(results) == 4
