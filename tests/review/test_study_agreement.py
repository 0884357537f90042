"""`classpulse agree` on a synthetic run of two lessons, in which one hand is up from 10 to 20 s."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import classpulse
from classpulse.cli.offline.agree import agree
from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.errors import ClasspulseError

HEADER = "lesson,behavior,start,end,count,coder\n"


@pytest.fixture(autouse=True)
def write_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for lesson in ("monday", "tuesday"):
        directory = tmp_path / "results" / lesson
        directory.mkdir(parents=True)
        counts = {"raising_hand": 1, "sleeping": 0}
        interval = Interval(room=lesson, start=0, end=60, coverage=1, instances=counts)
        (directory / "intervals.jsonl").write_text(interval.model_dump_json())
        (directory / "source.json").write_text(json.dumps({"video": f"/{lesson}-camera.mp4"}))
        (directory / "instances.csv").write_text(
            f"version,lesson,behavior,start,end,seconds\n1,{lesson},raising_hand,10,20,10\n"
        )


def measure_codings(codings, results="results", **keywords):
    """`codings` maps file names to their text."""
    for name, text in codings.items():
        Path(name).write_text(text, "utf-8")
    return classpulse.measure_agreement(results, *codings, **keywords)


def test_coders_are_kept_apart_and_compared_with_each_other():
    rows = "monday,raising hand,10,20,1,Ann\nmonday,raising hand,10,20,4,Bo\n"
    study = measure_codings({"a.csv": HEADER + rows + "tuesday,raising hand,10,20,2,ann\n"})
    ann, bo = (study.coders[name]["raising_hand"] for name in ("Ann", "Bo"))
    assert (ann.recall, bo.recall) == (0.6667, 0.25)
    assert {name: item.recall for name, item in ann.lessons.items()} == {
        "monday": 1,
        "tuesday": 0.5,
    }
    assert study.behaviors["raising_hand"] == ann
    (pair,) = study.coder_pairs
    assert (pair.first, pair.second, pair.behaviors["raising_hand"].recall) == ("Ann", "Bo", 0.25)
    assert [row["recall"] for row in study.to_rows()] == [0.6667, 1, 0.5, 0.25, 0.25, 0.25, 0.25]
    output = CliRunner().invoke(agree, ["results", "a.csv"], catch_exceptions=False).output
    assert "== Ann against Bo" in output
    assert "monday 0:10-0:20: 1 in the run, 4 in Bo's coding" in output


def test_files_of_one_lesson_are_different_coders():
    text = "behavior,start,end\nraising hand,10,20\n"
    study = measure_codings(
        dict.fromkeys(["monday_ann.csv", "monday_bo.csv", "tuesday_ann.csv"], text)
    )
    lessons = {name: list(item["raising_hand"].lessons) for name, item in study.coders.items()}
    assert lessons == {"ann": ["monday", "tuesday"], "bo": ["monday"]}


def test_elan_export_of_several_files_is_matched_by_lesson_or_video_name():
    text = "a\t\t10.0\t20.0\traising hand\tmonday.eaf\n"
    text += "a\t\t30.0\t40.0\traising hand\ttuesday-camera.eaf"
    lessons = measure_codings({"a.txt": text}).behaviors["raising_hand"].lessons
    assert (lessons["monday"].recall, lessons["tuesday"].recall) == (1, 0)


@pytest.mark.parametrize(
    ("rows", "coded", "expected"),
    [
        (["raising hand,15,20"], (), (1, 1)),
        (["raising hand,15,20"], "all", (12, 0.5)),
        (["raising hand,15,20"], "0:10-0:30", (4, 0.5)),
        (["raising hand,15,20", "coded,0,5", "coded,15,25"], (), (3, 1)),
        (["raising hand,15,20", "uncoded,10,15"], "all", (11, 1)),
        (["raising hand,0,5,0", "raising hand,15,20,1"], (), (2, 1)),
        (["raising hand,12,12,1", "raising hand,42,42,3"], (), (2, 1)),
    ],
    ids=["inferred", "all", "range", "coded rows", "uncoded row", "zero counts", "scan samples"],
)
def test_only_coded_time_is_compared(rows, coded, expected):
    text = HEADER + "".join(f"monday,{row}\n" for row in rows)
    result = measure_codings({"a.csv": text}, coded=coded).behaviors["raising_hand"]
    assert (result.bins, result.precision) == expected


def test_milliseconds_without_a_unit_are_rejected_until_it_is_given():
    codings = {"a.csv": HEADER + "monday,raising hand,10000,20000\n"}
    with pytest.raises(ClasspulseError, match="--time-unit ms"):
        measure_codings(codings)
    assert measure_codings(codings, time_unit="ms").behaviors["raising_hand"].recall == 1


def test_tiers_are_students_unless_declared_coders_and_the_teacher_is_excluded():
    rows = "".join(f"{tier}\t\t10.0\t20.0\traising hand\n" for tier in ("Ann", "Bo", "Teacher"))
    study = measure_codings({"a.txt": rows}, "results/monday")
    assert study.behaviors["raising_hand"].recall == 0.5
    assert study.unused_codes == ["teacher_raising_hand"]
    study = measure_codings({"a.txt": rows}, "results/monday", coder_tiers=True)
    assert study.coders["Bo"]["raising_hand"].recall == 1


@pytest.mark.parametrize(("coded_end", "expected"), [(60, (6, 10)), (15, (3, 5))])
def test_run_seconds_exclude_gaps_out_of_view(coded_end, expected):
    path = Path("results/monday/instances.csv")
    path.write_text(path.read_text().replace("10,20,10", "10,20,6"))
    rows = f"monday,raising hand,10,20,1,Ann\nmonday,coded,0,{coded_end},,Ann\n"
    result = measure_codings({"a.csv": HEADER + rows}).behaviors["raising_hand"]
    assert (result.run_seconds, result.coded_seconds) == expected
    assert (result.precision, result.recall) == (1, 1)
