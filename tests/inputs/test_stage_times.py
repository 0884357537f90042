"""Stages with times of day, units and workbook cells."""

from datetime import time, timedelta

import pytest

from classpulse.inputs.stages import read_stages
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.teaching import load_teaching
from tests.inputs.workbooks import build_workbook

TEACHING = load_teaching(None)
EXPECTED_MARKS = [("explanation", 0), ("listening", 600)]


def read_marks(path):
    return [(mark.stage, mark.start) for mark in read_stages(path, TEACHING)]


@pytest.mark.parametrize(
    "starts",
    [("09:00:00", "09:10:00"), ("9:00", "9:10"), ("13:50", "14:15"), ("9:00 am", "9:10 am")],
)
def test_times_of_day_are_rejected_without_the_video_start(write_table, starts):
    with pytest.raises(ClasspulseError, match=r"line 2: .* time of day.*`video start`"):
        read_marks(write_table("stage,start\nexplanation,{}\nlistening,{}".format(*starts)))


@pytest.mark.parametrize(
    "text",
    [
        "stage,start\nmovement,8:50\nexplanation,9:00\nVideo start,9:02\nlistening,9:12 am",
        "Phase,Start (min)\nexplanation,0\nlistening,10",
        "stage,start (hh:mm)\nexplanation,0:00\nlistening,0:10",
        "stage,start\nexplanation,0 s\nlistening,10 min",
    ],
)
def test_times_are_converted_to_seconds_of_the_video(write_table, text):
    assert read_marks(write_table(text)) == EXPECTED_MARKS


def test_workbook_times_and_durations_are_offsets(tmp_path):
    rows = [["stage", "start"], ["explanation", time(0)], ["listening", timedelta(minutes=10)]]
    (tmp_path / "stages.xlsx").write_bytes(build_workbook({"Stages": rows}))
    assert read_marks(tmp_path / "stages.xlsx") == EXPECTED_MARKS
