"""Several lessons in one run: manifests, resuming, combined tables, agreement, annotation."""

import csv
import json
import os
from pathlib import Path

import av
import numpy as np
import pandas
import pytest
from click.testing import CliRunner

import classpulse
from classpulse.cli import main
from classpulse.recordings import results
from classpulse.schemas.errors import ClasspulseError
from tests.media import (
    PERSON_COUNT,
    create_footage,
    create_people_image,
    write_clip,
    write_multitrack_clip,
    write_people_clip,
)

MANIFEST = """lesson,files,start,end,teacher_zone,stages,school,room
=joined,videos/a.mp4|videos/b.mp4,1,7,,stages.csv,=North,7b
zoned,videos/a.mp4,,,0 0 0.16 1,,South,
"""


def run_cli(*arguments, expected_exit_code=0):
    environment = {"CLASSPULSE_INPUT_SIZE": "640", "CLASSPULSE_TOKEN": "never-written"}
    result = CliRunner().invoke(
        main, list(map(str, arguments)), env=environment, catch_exceptions=False
    )
    assert result.exit_code == expected_exit_code, result.output
    return result


def read_csv(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    (directory / "videos").mkdir()
    write_people_clip(directory / "videos/a.mp4", 4, fps=5)
    empty_room = np.full_like(create_people_image(), 128)
    empty_room[200:500, 100:300] = 40
    write_clip(directory / "videos/b.mp4", [empty_room] * 20, fps=5)
    (directory / "stages.csv").write_text(
        "stage,start\nexplanation,0\ngroup performance,3\nexplanation,9:15:00\n"
    )
    (directory / "manifest.csv").write_text(MANIFEST)
    analyze_manifest(directory)
    return directory


def analyze_manifest(directory, *extra_options):
    options = [
        "--out",
        directory / "out",
        "--interval",
        2,
        "--teacher",
        "--annotate",
        *extra_options,
    ]
    return run_cli("analyze", "--manifest", directory / "manifest.csv", *options)


def test_files_are_concatenated_trimmed_and_staged_in_untrimmed_time(study):
    rows = [row for row in read_csv(study / "out/intervals.csv") if row["room"] == "'=joined"]
    assert [(float(row["start"]), float(row["coverage"])) for row in rows] == [
        (1, 1),
        (3, 1),
        (5, 1),
    ]
    assert [float(row["students"]) for row in rows] == pytest.approx(
        [PERSON_COUNT, PERSON_COUNT / 2, 0], abs=0.4
    )
    assert [row["stage"] for row in rows] == ["explanation", *["group_performance"] * 2]
    assert [row["time_share_sleeping"] for row in rows[:2]] == ["0.0", ""]


def test_teacher_zone_selects_the_person_described_as_teacher(study):
    row = next(row for row in read_csv(study / "out/lessons.csv") if row["room"] == "zoned")
    assert (float(row["students"]), float(row["teacher_described_seconds"])) == (
        PERSON_COUNT - 1,
        4,
    )
    assert "The teacher" in (study / "out/zoned/report.html").read_text("utf-8")


def test_run_record_has_versions_checksums_and_settings_but_no_secret(study):
    text = (study / "out/run.json").read_text()
    record = json.loads(text)
    (method,) = record["methods"]
    assert method["settings"]["interval_seconds"] == 2
    assert {"classpulse", "torch"} <= method["versions"].keys()
    assert len(method["checksums"]["detector"]) == 64
    assert len(record["lessons"]["=joined"]["files"]) == 2
    assert "never-written" not in text


def test_instances_are_listed_and_compared_with_a_coding(study):
    instances = [row for row in read_csv(study / "out/instances.csv") if row["lesson"] == "zoned"]
    lesson_total = next(
        row for row in read_csv(study / "out/lessons.csv") if row["room"] == "zoned"
    )
    assert len(instances) == int(lesson_total["instances_standing"]) > 0
    (study / "coding.csv").write_text("lesson,behavior,start,end\nzoned,Up,0,3\nzoned,yawn,0,1\n")
    options = ["--rename", "up=standing", "--bin", 1, "--coded", "all"]
    agreement = json.loads(
        run_cli("agree", study / "out", study / "coding.csv", *options, "--json").stdout
    )
    assert agreement["unused_codes"] == ["yawn"]
    assert agreement["behaviors"]["standing"]["bias"] == 0.25
    text = run_cli("agree", study / "out", study / "coding.csv", *options).stdout
    header, row = (line.split() for line in text.splitlines()[:2])
    assert (header[:3], row[:4]) == (["bins", "kappa", "bias"], ["standing", "4", "0.00", "+25%"])
    assert "zoned 0:03-0:04: only in the run" in text
    assert (
        "--rename"
        in run_cli("agree", study / "out", study / "coding.csv", expected_exit_code=1).output
    )


def test_annotated_video_shows_source_pixels_only_with_over_video(study, tmp_path):
    def read_first_image(path):
        with av.open(path) as container:
            images = [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
        assert len(images) == 20
        return images[0]

    skeleton_image = read_first_image(study / "out/zoned/annotated.mp4")
    assert 0.002 < (skeleton_image.max(axis=2) > 60).mean() < 0.1
    run_cli("analyze", study / "videos", "--out", tmp_path, "--over-video")
    assert (
        np.median(
            np.abs(
                read_first_image(tmp_path / "a/annotated.mp4") - create_people_image().astype(int)
            )
        )
        < 10
    )
    assert (tmp_path / "b/report.html").exists()


def test_second_run_analyses_only_incomplete_or_changed_lessons(study):
    def rerun_analysis(*extra_options):
        mtimes = {path: path.stat().st_mtime_ns for path in study.glob("out/*/source.json")}
        analyze_manifest(study, *extra_options)
        return {
            path.parent.name for path, mtime in mtimes.items() if path.stat().st_mtime_ns != mtime
        }

    assert rerun_analysis() == set()
    (study / "out/zoned/report.html").unlink()
    assert rerun_analysis() == {"zoned"}
    os.utime(study / "videos/b.mp4", (1, 1))
    assert rerun_analysis() == {"=joined"}
    assert rerun_analysis("--tracks") == {"zoned", "=joined"}

    tracks_path = study / "out/zoned/tracks.jsonl"
    assert rerun_analysis() == set()
    tracks_path.write_text("stale")
    (study / "out/zoned/report.html").unlink()
    assert rerun_analysis() == {"zoned"}
    assert {json.loads(line)["role"] for line in tracks_path.read_text().splitlines()} == {
        "student",
        "teacher",
    }


def test_tables_have_the_key_and_manifest_columns_and_equal_totals(study):
    loaded = classpulse.load_study(study / "out")
    for name in ("intervals", "lessons", "stages", "instances"):
        rows = read_csv(study / f"out/{name}.csv")
        assert len(rows) == len(getattr(loaded, name))
        keys = {(row["lesson"], row["school"], row["manifest_room"]) for row in rows}
        assert (
            ("zoned", "South", "")
            in keys
            <= {("zoned", "South", ""), ("'=joined", "'=North", "7b")}
        )
    assert [(row["stage"], row["start"], row["end"]) for row in loaded.stages] == [
        ("explanation", 1, 3),
        ("group_performance", 3, 7),
        ("unmarked", 0, 4),
    ]
    total = sum(row["seconds"] for row in loaded.instances if row["behavior"] == "standing")
    for rows in (loaded.lessons, loaded.stages, loaded.intervals):
        assert sum(row["seconds_standing"] or 0 for row in rows) == pytest.approx(total)


def test_stage_beyond_the_video_is_reported(study):
    expected = "the video ends at 0:08, before these stages start: explanation at 9:15:00"
    assert expected in analyze_manifest(study).stderr
    assert expected in (study / "out/=joined/report.html").read_text("utf-8")


def test_changed_manifest_column_updates_the_tables_without_analysis(study):
    mtime = (study / "out/zoned/intervals.jsonl").stat().st_mtime_ns
    for manifest, school in ((MANIFEST.replace("South", "East"), "East"), (MANIFEST, "South")):
        (study / "manifest.csv").write_text(manifest)
        analyze_manifest(study)
        for name in ("zoned/intervals.csv", "lessons.csv"):
            assert read_csv(study / "out" / name)[-1]["school"] == school
    assert (study / "out/zoned/intervals.jsonl").stat().st_mtime_ns == mtime


def test_full_disk_ends_the_run_with_one_line(study, tmp_path, monkeypatch):
    write_chunks = results.write_chunks
    monkeypatch.setattr(
        results, "write_chunks", lambda _, chunks: write_chunks(Path("/dev/full"), chunks)
    )
    result = run_cli("analyze", study / "videos", "--out", tmp_path, expected_exit_code=1)
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"Error: Cannot write to {tmp_path}: No space left on device")
    assert list(tmp_path.iterdir()) == []


def test_python_study_picks_the_track_with_people_and_reports_failures(tmp_path):
    images = [np.roll(create_people_image()[::2, ::2], 4 * n, axis=1) for n in range(6)]
    texture = np.random.default_rng(0).integers(0, 9, images[0].shape, np.uint8)
    tracks = [create_footage((800, 448), 6), [np.maximum(image, 9) - texture for image in images]]
    clip = write_multitrack_clip(tmp_path / "a.mkv", tracks)
    with pytest.raises(ClasspulseError, match=r"missing\.mp4: no such file"):
        classpulse.analyze_study(clip, tmp_path / "missing.mp4", out=tmp_path, input_size=640)
    loaded = classpulse.analyze_study(clip, out=tmp_path, input_size=640)
    assert loaded.lessons[0]["students"] == pytest.approx(PERSON_COUNT, abs=1)
    assert loaded.reports == {"a": tmp_path / "a/report.html"}


def test_python_api_trims_applies_zones_and_warns_of_damage(tmp_path):
    timestamps = [0, 0.2, 0.4, 0.6, 0.8, 5, 5.2, 5.4]
    images = [create_people_image()[::-1, ::-1].copy()] * 8
    clip = write_clip(tmp_path / "a.mp4", images, fps=5, timestamps=timestamps)
    zones = [[(0, 0), (0.33, 0), (0.33, 1), (0, 1)]]
    with pytest.warns(classpulse.RecordingWarning, match="no frames at") as records:
        (row,) = classpulse.analyze(
            clip, start=0.2, end="0:05.4", ignore_zones=zones, rotation=180, input_size=640
        )
    assert (row["start"], row["end"], row["lesson"]) == (0.2, 5.4, "a")
    assert row["students"] == pytest.approx(PERSON_COUNT - 2, abs=0.5)
    assert records[0].filename == __file__


def test_user_file_in_the_output_directory_is_not_replaced(study, tmp_path):
    (tmp_path / "lessons.csv").write_text("user data")
    assert (
        "not written by classpulse"
        in run_cli("analyze", study / "videos/b.mp4", "--out", tmp_path).stderr
    )
    assert (tmp_path / "lessons.csv").read_text() == "user data"

    (tmp_path / "lessons.csv").rename(tmp_path / "stages.csv")
    for _ in range(2):
        run_cli("analyze", study / "videos/b.mp4", "--out", tmp_path)
    assert (tmp_path / "stages.csv").read_text() == "user data"
    assert len(read_csv(tmp_path / "lessons.csv")) == 1


def test_python_api_returns_rows_for_pandas(study):
    frame = pandas.DataFrame(classpulse.analyze(study / "videos/a.mp4", interval_seconds=2))
    assert frame["end"].tolist() == [2, 4]
    assert frame["students"].mean() == pytest.approx(PERSON_COUNT, abs=0.3)
    assert frame["time_share_standing"].dtype == float
