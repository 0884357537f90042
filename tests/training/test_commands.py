"""extract, train and evaluate on small data: simulated skeletons, and photos of real people."""

import json
import pickle
import subprocess
import sys

import cv2
import numpy as np
import pytest
import timm
from click.testing import CliRunner
from safetensors.torch import save_file

from classpulse.cli import main
from classpulse.models.card import (
    CropArchitecture,
    get_enabled_classes,
    read_card,
)
from classpulse.models.recognizer import Recognizer
from classpulse.perception.runtime.weights import DEFAULT_DETECTOR, find_weights
from classpulse.schemas.settings import Settings
from classpulse.training.simulator import bodies
from tests.media import create_people_image, write_clip, write_people_clip
from tests.service.harness import ServiceProcess

POSTURES = {"raising_hand": "hand_high", "stretching": "stretching", "other": "listening"}


def run_command(*arguments, exit_code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """A directory with a run that learnt a custom class from simulated pyskl skeletons."""
    directory, rng = tmp_path_factory.mktemp("skeletons"), np.random.default_rng(0)
    sequences = []
    for index in range(48):
        label = list(POSTURES)[index % 3]
        body = bodies.compute_joints(
            bodies.sample_posture(POSTURES[label], rng)[None], np.zeros(1)
        )[0]
        keypoint = 500 + body[:, [0, 2]] * [200, -200] + rng.normal(0, 1, (1, 20, 17, 2))
        scores = np.full((1, 20, 17), 0.9)
        group = f"room-{index % 4}"
        sequences.append(
            {"label": label, "keypoint": keypoint, "keypoint_score": scores, "group": group}
        )
    (directory / "set.pkl").write_bytes(pickle.dumps(sequences))
    run_command("extract", directory / "set.pkl", "--fps", 5, "--out", directory / "data")
    run_command(
        "train", directory / "data", "--out", directory / "run", "--folds", 2, "--effort", 0.08
    )
    return directory


def test_evaluate_reports_held_out_metrics_and_writes_plots(workspace):
    metrics = json.loads(
        run_command("evaluate", workspace / "data", "--run", workspace / "run", "--json").stdout
    )
    assert metrics["people"] == 48
    assert min(scores["f1"] for scores in metrics["classes"].values()) > 0.85
    assert metrics["instances"]["stretching"]["recall"] > 0.8
    for name in ("confusion.png", "importance.png"):
        assert cv2.imread(str(workspace / "run/evaluation" / name)).std() > 0
    rooms = [
        set(read_card(workspace / f"run/fold-{n}/model.safetensors").trained_on) for n in (1, 2)
    ]
    assert (len(rooms[0]), len(rooms[0] | rooms[1])) == (2, 4)


def test_metrics_on_the_training_rooms_come_with_a_warning(workspace):
    result = run_command(
        "evaluate", workspace / "data", "--model", workspace / "run/model.safetensors"
    )
    assert "optimistic" in result.stderr
    assert "stretching" in result.stdout


def test_a_custom_class_appears_in_the_outputs(workspace, tmp_path):
    video = write_people_clip(tmp_path / "lesson.mp4", seconds=1)
    model = workspace / "run/model.safetensors"
    command = [sys.executable, "-m", "classpulse", "analyze", video, "--model", model]
    subprocess.run([*command, "--out", tmp_path], check=True)
    assert (
        "stretching" in json.loads((tmp_path / "lesson/intervals.jsonl").read_text())["time_share"]
    )
    assert "time_share_stretching" in (tmp_path / "lesson/intervals.csv").read_text()
    assert "Stretching" in (tmp_path / "lesson/report.html").read_text()


def test_a_custom_class_appears_in_the_api_and_the_metrics(workspace, tmp_path):
    model = workspace / "run/model.safetensors"
    with ServiceProcess(tmp_path, model=model, interval_seconds=2) as service:
        service.add_camera("demo", "demo", "simulated")
        assert set(service.wait_for_covered_intervals("demo")[-1]["time_share"]) == set(POSTURES)
        assert '"stretching"' in service.http.get("/metrics").text


@pytest.mark.parametrize("task", ["teacher", "gestures"])
def test_a_companion_is_trained_by_the_same_commands_and_is_enabled_by_its_held_out_f1(
    workspace, task
):
    options = ["--task", task, "--folds", 2, "--effort", 0.03]
    run_command("train", workspace / "data", "--out", workspace / task, *options)
    model = workspace / task / "model.safetensors"
    assert read_card(model).held_out_f1["stretching"] >= 0.7
    assert "stretching" in get_enabled_classes(Settings(companion_models=[model]))[task]
    assert (
        "stretching"
        in run_command("evaluate", workspace / "data", "--run", workspace / task).stdout
    )


def test_existing_outputs_and_mismatched_inputs_are_rejected(workspace):
    result = run_command("extract", workspace / "set.pkl", "--out", workspace / "data", exit_code=1)
    assert "already holds" in result.output
    assert (
        "other options"
        in run_command("train", workspace / "data", "--out", workspace / "run", exit_code=1).output
    )
    assert "not stretching" in run_command("evaluate", workspace / "data", exit_code=1).output


@pytest.fixture
def local_backbone(tmp_path, monkeypatch):
    """A models directory with a random backbone in place of the pretrained one: no download."""
    (directory := tmp_path / "models").mkdir()
    (directory / DEFAULT_DETECTOR).symlink_to(find_weights(Settings()))
    backbone = timm.create_model(CropArchitecture().backbone, img_size=112)
    save_file(backbone.state_dict(), directory / f"{CropArchitecture().backbone}.safetensors")
    monkeypatch.setenv("CLASSPULSE_MODELS_DIR", str(directory))
    monkeypatch.setenv("CLASSPULSE_OPENVINO", "false")  # an export per fold would take minutes


@pytest.mark.usefixtures("local_backbone")
def test_stills_clips_and_tubes_train_the_heads_and_the_crop_classifier(tmp_path):
    cv2.imwrite(str(tmp_path / "a.jpg"), create_people_image())
    box = [70, 110, 170, 500]
    coco = {
        "images": [{"id": room, "file_name": "a.jpg", "room": room} for room in "ab"],
        "categories": [{"id": 1, "name": "waving"}],
        "annotations": [{"image_id": room, "category_id": 1, "bbox": box} for room in "ab"],
    }
    (tmp_path / "labels.json").write_text(json.dumps(coco))
    for directory in ("clips/other", "tubes/monday"):
        (tmp_path / directory).mkdir(parents=True)
    write_clip(tmp_path / "clips/other/1.mp4", [create_people_image()[90:400, 60:240]] * 5, fps=5)
    write_people_clip(tmp_path / "tubes/monday/video.mp4", seconds=2, fps=5)
    rows = (f"{frame} 1 {' '.join(map(str, box))}\n" for frame in range(1, 11))
    (tmp_path / "tubes/monday/waving.txt").write_text("".join(rows))

    sources = [tmp_path / name for name in ("labels.json", "clips", "tubes")]
    run_command(
        "extract",
        *sources,
        "--rest-are-other",
        "--crops",
        "--tiles",
        60,
        "--out",
        tmp_path / "data",
    )
    options = ["--folds", 2, "--effort", 0.01, "--train-finder"]
    run_command("train", tmp_path / "data", "--out", tmp_path / "run", *options)
    card = read_card(tmp_path / "run/model.safetensors")
    assert (card.labels, card.with_appearance is None) == (["waving", "other"], False)
    final, *folds = (
        Recognizer.load(tmp_path / "run" / name / "model.safetensors").crop_weights["head.weight"]
        for name in ("", "fold-1", "fold-2")
    )
    assert not folds[0].equal(folds[1])
    assert final.allclose(sum(folds) / 2)
    checkpoints = {path.stem for path in (tmp_path / "run/all").glob("*.checkpoint")}
    assert checkpoints >= {"finder", "cue", "stagcn"}  # earlier releases' runs must resume
    assert json.loads((tmp_path / "run/run.json").read_text())["options"]["train_finder"] is True
    metrics = json.loads(
        run_command("evaluate", tmp_path / "data", "--run", tmp_path / "run", "--json").stdout
    )
    assert {kind: group["tracked"] for kind, group in metrics["by_kind"].items()} == {
        "clip": 1,
        "still": 1,
        "tubes": 1,
    }
    assert metrics["instances"]["waving"]["labelled"] == 1
