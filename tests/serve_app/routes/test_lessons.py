"""Lessons, stage marks, reports and timetables."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from classpulse.serve_app.api import MAX_TIMETABLE_BYTES
from tests.serve_app.samples import START, get_time_shares


def test_marking_a_stage_starts_a_lesson_and_stop_ends_it(api, room_with_history):
    assert api.post("/v1/rooms/7b/stop").status_code == 409
    first = api.post("/v1/rooms/7b/stage", json={"stage": "Explanation"}).json()
    api.post("/v1/rooms/7b/stage", json={"stage": "movement"})
    assert api.post("/v1/rooms/7b/lessons").status_code == 409
    running = api.get("/v1/rooms").json()["items"][0]["lesson"]
    assert (running["id"], [item["stage"] for item in running["marks"]]) == (
        first["id"],
        ["explanation", "movement"],
    )
    assert api.post("/v1/rooms/7b/stop").json()["end"] == pytest.approx(time.time(), abs=5)
    assert api.get("/v1/rooms").json()["items"][0]["lesson"] is None


def test_template_sets_the_marks_and_the_end(api, room_with_history):
    lesson = api.post("/v1/rooms/7b/lessons", json={"template": "music"}).json()
    assert (len(lesson["marks"]), round(lesson["end"] - lesson["start"])) == (6, 45 * 60)


def test_retroactive_marks_apply_to_every_view_and_are_reversible(api, room_with_history):
    body = {"title": "<script>=1+1 音乐", "start": START, "end": START + 600}
    path = f"/v1/lessons/{api.post('/v1/rooms/7b/lessons', json=body).json()['id']}"
    api.patch(path, json={"marks": [{"stage": "group_performance", "start": START + 300}]})
    assert get_time_shares(api) == [0.025] * 10 + [None] * 10
    assert api.get(path).json()["stages"].keys() == {"unmarked", "group_performance"}
    (listed,) = api.get("/v1/rooms/7b/lessons").json()["items"]
    assert (
        listed["whole"]["started"]["raising_hand"],
        listed["whole"]["time_share"]["sleeping"],
    ) == (40, 0.025)
    report = api.get(f"{path}/report?timezone=Asia/Tokyo").text
    assert "&lt;script&gt;=1+1 音乐" in report and "JST" in report and "not measured" in report
    assert "not measured" in api.get(f"/v1/rooms/7b/report?start={START}&end={START + 600}").text
    api.delete(path)
    assert get_time_shares(api) == [0.025] * 20


def test_timetable_pauses_cameras_outside_lessons(api, store, room_with_history):
    tomorrow = datetime.now(UTC) + timedelta(1)
    table = f"day,start,end,title,template\n{tomorrow:%A},23:00,23:45,Music,music\n"
    path = "/v1/rooms/7b/timetable?timezone=UTC"
    for _ in range(2):
        planned = api.put(path, content=table).json()
    lessons = store.lessons.list_overlapping("7b", time.time())
    assert len(lessons) == planned["lessons"] >= 52 and len(lessons[0].marks) == 6
    camera = api.get("/v1/cameras/front").json()
    assert (camera["state"], camera["reason"]) == ("paused", "the timetable has no lesson on")
    for offset, is_idle in ((1, False), (2700, True)):
        schedules = store.rooms.get_schedules(["7b"], planned["first"] + offset)
        assert schedules["7b"].is_idle is is_idle
    api.post("/v1/rooms/7b/lessons")
    assert api.get("/v1/cameras/front").json()["state"] == "connecting"

    assert api.put(path, content="day,start,end\nMon,9:00,8:00").status_code == 422
    assert api.put(path, content=" " * (MAX_TIMETABLE_BYTES + 1)).status_code == 413
    assert len(store.lessons.list_overlapping("7b", time.time())) == len(lessons) + 1
    api.delete("/v1/rooms/7b/timetable")
    assert len(store.lessons.list_overlapping("7b", time.time())) == 1
