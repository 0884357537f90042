"""A review of simulated results, from the answers to the tables, the adaptation and the export."""

import base64
import csv
import dataclasses

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient

import classpulse
from classpulse.cli import main
from classpulse.models.adaptation import adapt_logits
from classpulse.review.clips import read_span_frames
from classpulse.review.server import create_app
from classpulse.review.session import ReviewSession
from classpulse.schemas.behaviors import LABELS
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.adaptation import Adaptation
from classpulse.training.data.formats.coco import read_coco
from classpulse.training.data.formats.common import ReadOptions
from tests.media import read_frame_number, write_numbered_clip
from tests.review import populations
from tests.review.populations import answer_items, answer_truthfully, simulate_scores, write_lesson


def run_command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_conditions_are_corrected_and_compared(tmp_path):
    truths = {}
    for seed, (name, share) in enumerate({"a": 0.3, "b": 0.3, "=c": 0.05}.items()):
        scores, truths[name] = simulate_scores(seed, 200, (share, 0.05, 0.01, 0), separation=2)
        write_lesson(tmp_path / name, scores, condition="new" if share > 0.1 else "old")
    answer_truthfully(ReviewSession(tmp_path), 510, truths)

    assert "Hájek" in run_command("review", tmp_path, "--summary").output
    review = classpulse.load_review(tmp_path)
    hands = {row["group"]: row for row in review.estimates if row["behavior"] == "raising_hand"}
    assert set(hands) == {"", "new", "old", "a", "b", "=c"}
    assert hands["new"]["time_share"] < hands["new"]["corrected_low"] < 0.3
    assert hands["new"]["corrected_high"] > 0.3
    difference = review.differences[0]
    assert (difference["group"], difference["minus_group"]) == ("old", "new")
    assert difference["corrected_low"] < -0.25 < difference["corrected_high"] < 0
    assert sum(row["weight"] for row in review.answers) == pytest.approx(6000, rel=0.05)
    assert review.untracked.value == pytest.approx(1 / 11)
    assert "'=c" in {row["group"] for row in read_rows(tmp_path / "review/estimates.csv")}
    report = (tmp_path / "a/report.html").read_text()
    assert f"{hands['a']['corrected']:.1%}" in report and report.endswith("</section><p>b")


def test_a_lesson_added_later_borrows_no_answers_and_is_reviewed_first(tmp_path):
    scores, truths = simulate_scores(0, 100)
    write_lesson(tmp_path / "a", scores)
    answer_truthfully(ReviewSession(tmp_path), 100, {"a": truths})
    write_lesson(tmp_path / "b", simulate_scores(1, 100)[0])
    assert {item.lesson.name for item in ReviewSession(tmp_path).list_next_items(20)} == {"b"}
    rows = classpulse.load_review(tmp_path).estimates
    assert rows[0]["corrected_high"] > 0.5
    assert rows[-1]["corrected"] is None


def test_adapting_fixes_a_blind_behavior_and_its_labels_never_check_it(tmp_path):
    options = {"shares": (0.1, 0.15, 0, 0), "separation": 5, "blind_column": 1}
    scores, truths = simulate_scores(0, **options)
    write_lesson(tmp_path / "a", scores)
    answer_truthfully(ReviewSession(tmp_path), 300, {"a": truths})
    assert "using_phone" in run_command("adapt", tmp_path).output
    heads = Adaptation.read(tmp_path / "review/adaptation.json").heads

    def compute_logits(inputs):
        logits = np.column_stack([inputs[:, :4], np.zeros(len(inputs))])
        return adapt_logits(logits, inputs.astype(np.float32), LABELS, heads)

    unseen, unseen_truths = simulate_scores(1, **options)
    assert (unseen.counted == unseen_truths).mean() < 0.87
    assert (compute_logits(unseen.inputs).argmax(axis=1) == unseen_truths).mean() > 0.94

    logits = compute_logits(scores.inputs)
    adapted = dataclasses.replace(scores, counted=logits.argmax(axis=1), margins=logits[:, :4])
    write_lesson(tmp_path / "a", adapted)
    assert classpulse.load_review(tmp_path).answers == []
    assert classpulse.adapt(tmp_path).answer_count == 294  # the other 6 answers are on frames


def test_nothing_is_written_if_adapting_does_not_help(tmp_path):
    scores, _ = simulate_scores(0)
    write_lesson(tmp_path / "a", scores)
    assert "Adapting needs 50 answers" in run_command("adapt", tmp_path).output
    answer_truthfully(ReviewSession(tmp_path), 200, {"a": scores.counted})
    assert "nothing was written" in run_command("adapt", tmp_path).output
    assert not (tmp_path / "review/adaptation.json").exists()


def test_only_a_region_without_students_is_suggested_as_an_ignored_zone(tmp_path):
    write_lesson(tmp_path / "a", simulate_scores(0, 20)[0])

    def get_answer(item):
        left = item.boxes[0, 0]
        return "not_a_student" if left == 10 or (left == 40 and item.index % 2) else "other"

    answer_items(ReviewSession(tmp_path), 210, get_answer)
    expected = {"lesson": "a", "zone": "0.050 0.690 0.088 0.820", "answers": 20}
    assert classpulse.load_review(tmp_path).ignore_zones == [expected]


def test_unusable_results_name_their_cause(tmp_path):
    assert "holds no results" in run_command("review", tmp_path).output
    write_lesson(tmp_path / "a", simulate_scores(0, 2)[0])
    assert "a.mp4, the video of a, is missing" in run_command("review", tmp_path).output
    with ReviewSession(tmp_path).lock_labels(), pytest.raises(ClasspulseError, match="already"):
        ReviewSession(tmp_path).lock_labels().__enter__()
    (tmp_path / "review/labels.csv").write_text("version,lesson\n2,a\n")
    assert "labels.csv, line 2: version" in run_command("review", tmp_path).output
    (tmp_path / "a/scores.npz").write_bytes(b"PK\x03\x04")
    assert "is damaged" in run_command("review", tmp_path).output
    (tmp_path / "a/scores.npz").unlink()
    assert "Run the `classpulse analyze" in run_command("review", tmp_path).output


def test_frames_come_from_the_right_second_of_the_right_file(tmp_path):
    videos = [write_numbered_clip(tmp_path / f"{name}.mp4", 3, fps=4) for name in "ab"]
    scores = dataclasses.replace(simulate_scores(0, 6)[0], file_offsets=np.array([0, 3.0]))
    write_lesson(tmp_path / "results/a", scores, videos)
    lesson = ReviewSession(tmp_path / "results").lessons[0]
    for second, first_number in ((2, 8), (4, 4)):
        frames = read_span_frames(lesson, scores.spans[second])
        numbers = [read_frame_number(frame.image) for frame in frames]
        assert numbers == [first_number + index // 2 for index in range(8)]  # 4 fps, read at 8


def test_the_api_needs_its_token_saves_each_answer_and_writes_no_image(tmp_path):
    results = populations.write_study_with_video(tmp_path)
    files_before = set(tmp_path.rglob("*.*"))
    client = TestClient(create_app(ReviewSession(results), "Zoë", "secret"), "http://127.0.0.1")
    assert client.get("/api/state").status_code == 401
    client.headers["Authorization"] = "Bearer secret"
    assert client.get("/api/state", headers={"Host": "example.org"}).status_code == 400
    first, second, *_ = (item["id"] for item in client.get("/api/state").json()["items"])

    response = client.get(f"/api/clips/{first}")
    assert response.headers["Cache-Control"] == "no-store"
    jpeg = base64.b64decode(response.json()["crops"][0].partition(",")[2])
    assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape == (480, 480, 3)
    assert response.json()["crop_box"] == pytest.approx([0.38, 0.25, 0.62, 0.75])
    for item, answer, status in (
        (second, "other", 409),
        ("unknown", "other", 404),
        (first, "dancing", 422),
        (first, "sleeping", 200),
        (second, "other", 200),
    ):
        response = client.post("/api/answers", json={"item": item, "answer": answer})
        assert response.status_code == status
    assert client.post("/api/undo").json()["answer_count"] == 1
    assert not client.get("/api/progress").json()["is_enough"]

    (row,) = read_rows(results / "review/labels.csv")
    assert (row["version"], row["answer"], row["reviewer"]) == ("1", "sleeping", "Zoë")
    assert ReviewSession(results).list_next_items(1)[0].id == second
    assert set(tmp_path.rglob("*.*")) - files_before == {results / "review/labels.csv"}


def test_the_coco_export_is_readable_by_extract(tmp_path):
    results = populations.write_study_with_video(tmp_path)
    answers = ("sleeping", "other", "cannot_tell", "not_a_student")
    answer_items(ReviewSession(results), 8, lambda item: answers[item.index % 4])
    assert "Wrote 4 labels" in run_command("review", results, "--coco", tmp_path / "coco").output
    footage = read_coco(tmp_path / "coco/labels.json", ReadOptions())
    behaviors = sorted(person.behavior for still in footage for person in still.iter_people())
    assert behaviors == ["other", "other", "sleeping", "sleeping"]
    assert "not empty" in run_command("review", results, "--coco", tmp_path / "coco").output
