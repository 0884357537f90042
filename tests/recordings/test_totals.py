"""The written tables of one run have the same totals. Predictions are scripted."""

import csv
import json
from collections import Counter

import pytest

from classpulse.recordings import file_names
from classpulse.recordings.results import write_chunks
from classpulse.recordings.study import write_combined_files
from classpulse.recordings.tables import LessonResults, LessonTables
from classpulse.schemas.api.lessons import Mark
from classpulse.schemas.behaviors import LABELS
from tests.analytics.counting.test_recording import apply_events, count_recording
from tests.analytics.scripts import make_lesson

SCRIPTS = [
    "..hhh....hhhhhh........hhh....hhhhhhhh....hh....",
    "....zzzzzzzzzzzz    zzzzzzzzzzzzzzzzzzzzzzz.....",
    ".pppppppp......xxxx..pppppppppppppppp...pppppppp",
    "......SSSSSS..........SSSSSSS...................",
    *["." * 48] * 3,
]
MARKS = [
    Mark(stage="explanation", start=12.5),
    Mark(stage="group_performance", start=33),
    Mark(stage="explanation", start=39),
]
LESSONS = {"monday": (0, [], {}), "tuesday": (1.3, MARKS, {24: "cut", 44: "dark"})}
"""By name: the trimmed start, the stage marks and the video's events."""


def write_lesson(directory, offset, marks, events):
    messages = apply_events(make_lesson(SCRIPTS), events)
    messages[-1].span.end -= 0.4
    intervals, instances, _ = count_recording(messages, offset, marks, interval_seconds=10)
    tables = LessonTables([LessonResults(directory.name, intervals, instances)], LABELS)
    contents = {
        file_names.INTERVALS_JSONL: [item.model_dump_json() + "\n" for item in intervals],
        file_names.INSTANCES_CSV: tables.build_instance_table().iter_csv(),
        file_names.SOURCE_JSON: [json.dumps({"video": f"/{directory.name}.mp4"})],
    }
    directory.mkdir()
    for name, chunks in contents.items():
        write_chunks(directory / name, chunks)


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_combined_tables_have_the_same_totals(tmp_path):
    for name, arguments in LESSONS.items():
        write_lesson(tmp_path / name, *arguments)
    assert write_combined_files(tmp_path, LABELS) is None

    expected = Counter()
    instances = read_rows(tmp_path / "instances.csv")
    for row in instances:
        expected[row["lesson"], f"started_{row['behavior']}"] += 1
        expected[row["lesson"], f"seconds_{row['behavior']}"] += float(row["seconds"])
    assert len(expected) == 2 * len(LESSONS) * len(LABELS[:-1])
    assert any(float(r["seconds"]) < float(r["end"]) - float(r["start"]) - 1 for r in instances)
    for row in read_rows(tmp_path / "lessons.csv"):
        for column in ("student_seconds", "teacher_seconds"):
            expected[row["lesson"], column] = float(row[column])

    for name, row_count in {"lessons.csv": 2, "stages.csv": 4, "intervals.csv": 10}.items():
        rows = read_rows(tmp_path / name)
        totals = {
            (lesson, column): sum(float(r[column] or 0) for r in rows if r["lesson"] == lesson)
            for lesson, column in expected
        }
        assert (len(rows), totals) == (row_count, pytest.approx(dict(expected))), name
