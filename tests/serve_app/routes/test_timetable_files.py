"""Timetable uploads that are not plain text."""

from datetime import time

from tests.inputs.workbooks import build_workbook


def test_workbook_is_imported_and_needs_a_time_zone(api, store):
    rows = [["Day", "Start", "End", "Title"], ["Monday", time(9), time(9, 45), "Music"]]
    # The dashboard sends every file with this content type.
    request = {"content": build_workbook({"Plan": rows}), "headers": {"Content-Type": "text/plain"}}
    response = api.put("/v1/rooms/7b/timetable", **request)
    assert response.json()["detail"][0]["loc"][1] == "timezone"
    planned = api.put("/v1/rooms/7b/timetable?timezone=UTC", **request).json()
    lesson = store.lessons.list_overlapping("7b", planned["first"])[0]
    assert (lesson.title, lesson.start % 86400, lesson.end - lesson.start) == ("Music", 32400, 2700)
