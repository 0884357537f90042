"""Streaming exports."""

import csv
import json
import weakref
from itertools import count
from zoneinfo import ZoneInfo

import pytest

from classpulse.analytics.intervals import merge_intervals
from classpulse.schemas.api.intervals import Gestures
from classpulse.schemas.teaching import load_teaching
from classpulse.serve_app.routes import export, export_rows
from classpulse.serve_app.routes.export_rows import ExportTable, iter_steps
from tests.analytics.scripts import make_interval
from tests.commands import run_command
from tests.service.samples import write_past_intervals

START = 1_774_745_940  # 29 March 2026, one minute before Berlin's clocks advance


def read_rows(api, path, **query):
    return list(csv.DictReader(api.get(path, params=query).raise_for_status().text.splitlines()))


def test_rows_have_local_times_their_lesson_and_stage(api, store):
    write_past_intervals(store, "7b", START, 4)
    marks = [{"stage": "group_performance", "start": START + 60}]
    body = {"title": "=1+1", "start": START + 30, "end": START + 90, "marks": marks}
    lesson_id = api.post("/v1/rooms/7b/lessons", json=body).json()["id"]
    rows = read_rows(api, "/v1/rooms/7b/export", timezone="Europe/Berlin")
    label = load_teaching(None).stages["group_performance"].label
    assert [(row["start_local"], row["lesson_title"], row["stage_label"]) for row in rows] == [
        ("2026-03-29 01:59:00", "", ""),
        ("2026-03-29 01:59:30", "'=1+1", ""),
        ("2026-03-29 03:00:00", "'=1+1", label),
        ("2026-03-29 03:00:30", "", ""),
    ]
    assert (float(rows[2]["start"]), rows[2]["stage"]) == (START + 60, "group_performance")
    lesson_path = f"/v1/lessons/{lesson_id}/export"
    assert read_rows(api, lesson_path, timezone="Europe/Berlin") == rows[1:3]
    (whole,) = read_rows(api, lesson_path, step=60)
    assert (whole["lesson_id"], whole["end_local"]) == (lesson_id, "2026-03-29 01:00:30")
    token = api.post("/v1/tokens", json={"name": "ann", "rooms": ["8a"]}).json()["token"]
    assert api.get(lesson_path, headers={"Authorization": f"Bearer {token}"}).status_code == 404


def test_start_after_end_is_refused(api, store):
    write_past_intervals(store, "7b", START, 1)
    response = api.get(f"/v1/rooms/7b/export?start={START + 1}&end={START}")
    assert (response.status_code, response.json()["detail"][0]["loc"]) == (422, ["query", "end"])
    output = run_command("export", "7b", "--from", "2026-03-30", "--to", "2026-03-29", exit_code=1)
    assert "--from 2026-03-30 is after --to 2026-03-29" in output


def test_metric_outside_the_column_sample_is_not_lost(api, store, monkeypatch):
    monkeypatch.setattr(export, "COLUMN_SAMPLE_SIZE", 2)
    intervals = [make_interval(START + 30 * index) for index in range(3)]
    intervals[1].gestures = Gestures(started={"clapping": 2})
    intervals[2].activities = {"writing": 9}
    store.history.insert_missing(intervals)
    rows = read_rows(api, "/v1/rooms/room/export")
    assert json.loads(rows[1]["other_metrics"]) == {"gestures_started_clapping": 2}
    assert (float(rows[2]["activities_writing"]), rows[2]["other_metrics"]) == (9, "")


def test_rows_are_sent_before_the_history_is_read_to_its_end():
    table = ExportTable(["start"], [], [], load_teaching(None), ZoneInfo("UTC"))
    chunks = table.iter_csv(make_interval(start) for start in count(START, 30))
    assert next(chunks).startswith("start,start_local") and next(chunks).startswith(str(START))


def test_long_step_holds_few_intervals_and_equals_a_single_merge(monkeypatch):
    def iter_intervals():
        for index in range(200):
            interval = make_interval(30 * index, hands=index % 3, students=10 + index % 7)
            interval.stage = "a" if index % 20 < 11 and index < 120 else "b"
            references.append(weakref.ref(interval))
            live_counts.append(sum(reference() is not None for reference in references))
            yield interval

    monkeypatch.setattr(export_rows, "INTERVALS_PER_MERGE", 20)
    references, live_counts = [], []
    (merged,) = iter_steps(iter_intervals(), 6000, 0)
    assert max(live_counts) <= 45
    expected = merge_intervals(list(iter_intervals()))
    assert merged.students == pytest.approx(expected.students, abs=0.001)
    assert merged.model_copy(update={"students": expected.students}) == expected
