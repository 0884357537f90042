"""`classpulse analyze`, with the real detector and the default model."""

import csv
import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from classpulse.cli import main
from classpulse.schemas.behaviors import LABELS
from tests.media import (
    PERSON_COUNT,
    create_people_image,
    write_audio_clip,
    write_clip,
    write_people_clip,
)

SPECIAL_CHARACTER_NAME = "=1+1 <script> 音乐"


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Analyse all files in one process, because loading the models is the slowest step."""
    directory = tmp_path_factory.mktemp("analyze")
    (directory / "empty.mp4").touch()
    truncated_clip = write_people_clip(directory / "cut.mkv", 8, fps=2)
    truncated_clip.write_bytes(
        truncated_clip.read_bytes()[: truncated_clip.stat().st_size * 3 // 10]
    )
    paused_timestamps = [0, 0.2, 0.4, 0.6, 0.8, 5, 5.2, 5.4, 5.6, 5.8]
    videos = [
        directory / "empty.mp4",
        write_people_clip(directory / "lesson.mp4", 3),
        write_audio_clip(directory / "sound.m4a"),
        write_people_clip(directory / "phone.mp4", 1, rotation=90),
        write_people_clip(directory / "still.mp4", 3, fps=1 / 3),
        write_clip(
            directory / "paused.mp4",
            [create_people_image()] * 10,
            fps=5,
            timestamps=paused_timestamps,
        ),
        write_clip(
            directory / f"{SPECIAL_CHARACTER_NAME}.mp4",
            [np.zeros((180, 320, 3), np.uint8)] * 5,
            fps=5,
        ),
        truncated_clip,
    ]
    options = ["--out", directory / "out", "--tracks", "--interval", "2"]
    command = [sys.executable, "-X", "importtime", "-c", "from classpulse.cli import main; main()"]
    process = subprocess.run(
        [*command, "analyze", *videos, *options], capture_output=True, text=True
    )
    stderr_lines = process.stderr.splitlines()
    return SimpleNamespace(
        output_directory=directory / "out",
        exit_code=process.returncode,
        messages=[
            line.replace(f"{directory}/", "")
            for line in stderr_lines
            if not line.startswith("import time")
        ],
        imported_modules={
            line.split("|")[-1].strip() for line in stderr_lines if line.startswith("import time")
        },
    )


def test_invalid_files_print_one_error_each_and_the_others_are_analysed(run):
    assert run.exit_code == 1
    assert [line for line in run.messages if not line.startswith("Warning")] == [
        "Error: empty.mp4: the file is empty",
        "Error: sound.m4a: audio only, no video track",
    ]
    directory_names = {path.name for path in run.output_directory.iterdir() if path.is_dir()}
    assert directory_names == {"lesson", "phone", "still", "paused", "cut", SPECIAL_CHARACTER_NAME}


def test_command_imports_neither_ray_nor_redis(run):
    assert "torch" in run.imported_modules
    assert not {"ray", "redis"} & run.imported_modules


@pytest.mark.parametrize("name", ["lesson", "still"])
def test_intervals_cover_the_file_and_count_its_people(run, name):
    intervals = read_jsonl(run.output_directory / name / "intervals.jsonl")
    assert [
        (interval["start"], interval["end"], interval["coverage"]) for interval in intervals
    ] == [(0, 2, 1), (2, 3, 1)]
    assert [interval["students"] for interval in intervals] == pytest.approx(
        [PERSON_COUNT] * 2, abs=0.5
    )
    with (run.output_directory / name / "intervals.csv").open(encoding="utf-8") as table:
        assert [float(row["end"]) for row in csv.DictReader(table)] == [2, 3]


def test_tracks_have_one_line_per_person_and_second(run):
    tracks = read_jsonl(run.output_directory / "lesson/tracks.jsonl")
    assert [line["t"] for line in tracks] == [
        t for t in (0.5, 1.5, 2.5) for _ in range(PERSON_COUNT)
    ]
    assert len({line["track"] for line in tracks}) == PERSON_COUNT
    for line in tracks:
        assert list(line) == ["t", "track", "box", "behavior", "role"]
        assert (line["behavior"] in LABELS, line["role"]) == (True, "student")


def test_rotated_video_gives_the_same_boxes_as_the_upright_one(run):
    upright, rotated = (
        np.array(
            sorted(
                line["box"]
                for line in read_jsonl(run.output_directory / name / "tracks.jsonl")[:PERSON_COUNT]
            )
        )
        for name in ("lesson", "phone")
    )
    assert rotated == pytest.approx(upright, abs=20)


def test_pause_lowers_coverage_and_is_not_an_empty_room(run):
    intervals = read_jsonl(run.output_directory / "paused/intervals.jsonl")
    assert [interval["coverage"] for interval in intervals] == pytest.approx(
        [0.5, 0, 0.5], abs=0.11
    )
    assert intervals[1]["students"] is None


def test_truncation_is_reported_in_intervals_stderr_and_report(run):
    intervals = read_jsonl(run.output_directory / "cut/intervals.jsonl")
    assert (intervals[0]["coverage"], intervals[-1]["coverage"], intervals[-1]["end"]) == (1, 0, 8)
    assert any(line.startswith("Warning: cut.mkv: cut off") for line in run.messages)
    assert "cut off" in (run.output_directory / "cut/report.html").read_text("utf-8")


def test_black_video_is_not_covered_and_its_name_is_escaped(run):
    (interval,) = read_jsonl(run.output_directory / SPECIAL_CHARACTER_NAME / "intervals.jsonl")
    assert (interval["room"], interval["coverage"]) == (SPECIAL_CHARACTER_NAME, 0)
    assert (interval["students"], interval["proportions"]) == (None, None)
    assert interval["flags"] == ["image_dark"]
    assert read_jsonl(run.output_directory / SPECIAL_CHARACTER_NAME / "tracks.jsonl") == []
    assert "=1+1 &lt;script&gt; 音乐" in (
        run.output_directory / SPECIAL_CHARACTER_NAME / "report.html"
    ).read_text("utf-8")


def test_small_group_is_not_withheld(tmp_path):
    clip = write_clip(tmp_path / "pair.mp4", [create_people_image()[:, :448]] * 5, fps=5)
    result = CliRunner().invoke(main, ["analyze", str(clip), "--out", str(tmp_path)])
    assert (result.exit_code, result.stdout) == (0, f"{tmp_path / 'pair'}\n")
    (interval,) = read_jsonl(tmp_path / "pair/intervals.jsonl")
    assert interval["students"] == 2
    assert sum(interval["time_share"].values()) == pytest.approx(1)
    assert not (tmp_path / "pair/tracks.jsonl").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rtsp://admin:SECRET@127.0.0.1/room", "--out", "out"], "classpulse up"),
        (["a.mp4", "--out", "out", "--interval", "0"], "interval_seconds"),
        (["a.mp4", "--out", "a.mp4/out"], "Cannot create"),
        (["a.mp4", "--out", "out", "--model", "a.mp4"], "a.mp4"),
    ],
)
def test_invalid_arguments_print_one_error(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    write_people_clip("a.mp4", 0.1)
    result = CliRunner().invoke(main, ["analyze", *arguments])
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert cause in line
    assert "SECRET" not in line
