"""Everything that release 0.2.0 stored opens with the values that 0.2.0 itself reported."""

import csv
import json
import lzma
import tarfile
from base64 import b64decode
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from safetensors import safe_open
from safetensors.torch import load_file

from classpulse.actors.aggregator import AggregatorActor
from classpulse.cli import main
from classpulse.models.classifier import Classifier
from classpulse.models.recognizer import Recognizer
from classpulse.schemas.pipeline.messages import WindowMessage
from classpulse.store import keys
from classpulse.store.restore import restore_backup
from classpulse.store.streams import Shard
from classpulse.training.data.dataset import Dataset
from classpulse.training.data.tiles import Tiles
from tests.media import write_people_clip

DIRECTORY = Path(__file__).with_name("0.2.0")
MODEL_PATH = DIRECTORY / "model.safetensors"
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text("utf-8"))
CAMERAS_BY_ROOM = {"7b": {"front"}, "a:b* 音乐": {"back"}}
SCORE_TOLERANCE = 0.03
"""Some CPUs run the classifier in bfloat16."""


def assert_contains(actual, expected, location=""):
    """Compare JSON values. `actual` may have object keys that a later release has added."""
    if isinstance(expected, dict):
        assert expected.keys() <= actual.keys(), location
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{location}/{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{location}/{index}")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, abs=1e-6), location
    else:
        assert actual == expected, location


def assert_responses(api, expected_responses):
    for path, expected in expected_responses.items():
        assert_contains(api.get(f"/v1/{path}").raise_for_status().json(), expected, path)


def run_cli(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def extract_archive(name, directory):
    with tarfile.open(DIRECTORY / name) as archive:
        archive.extractall(directory)


def claim_shards(store, stream):
    """Claim under the owner name of 0.2.0's leases, so that their expiry time does not matter."""
    indices = dict.fromkeys(map(keys.get_shard_index, CAMERAS_BY_ROOM))
    epochs = store.leases.claim_shards("first", stream, indices)
    return [Shard(stream, index, epoch) for index, epoch in epochs.items()]


def read_csv(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def read_card_json(path):
    with safe_open(path, "pt") as file:
        (card,) = file.metadata().values()
    return json.loads(card)


def load_redis_dump(store):
    for command in json.loads(lzma.decompress((DIRECTORY / "redis.json.xz").read_bytes())):
        name, *arguments = map(b64decode, command)
        store.redis.execute_command(name.decode(), *arguments)
    store.check_format()


def load_backup(store):
    restore_backup(store, DIRECTORY / "backup.gz", store.cameras)


@pytest.mark.parametrize("load_data", [load_redis_dump, load_backup])
def test_cameras_lessons_tokens_audit_log_and_history_are_complete(
    load_data, store, api, monkeypatch
):
    # The lesson's last interval was still open when 0.2.0 reported it.
    monkeypatch.setattr("classpulse.serve_app.room_queries.PENDING_INTERVAL_SECONDS", np.inf)
    load_data(store)
    assert_responses(api, EXPECTED["responses"])
    assert store.cameras.decrypt_source(store.cameras.get_camera("back")).password == "pw"
    status_codes = {
        name: api.get("/v1/me", headers={"Authorization": f"Bearer {token}"}).status_code
        for name, token in EXPECTED["tokens"].items()
    }
    assert status_codes == {"ann": 200, "bob": 401}


def test_open_intervals_and_unconsumed_messages_resume(settings, store, api):
    load_redis_dump(store)
    settings = settings.model_copy(update={"model": MODEL_PATH})
    classifier, scores = Classifier(settings), {}
    for shard in claim_shards(store, keys.WINDOWS):
        while entries := store.streams.read_entries(shard):
            messages = classifier.classify(
                [WindowMessage.unpack(entry.message) for entry in entries]
            )
            for message in messages:
                scores[f"{message.span.origin.camera} {message.span.seq}"] = message.scores
            packed = [message.pack() for message in messages]
            store.streams.forward_predictions(shard, list(zip(entries, packed, strict=True)))
    assert scores.keys() == EXPECTED["scores"].keys()
    for name, expected in EXPECTED["scores"].items():
        actual = np.nan_to_num(scores[name], nan=-1)
        np.testing.assert_allclose(actual, expected, atol=SCORE_TOLERANCE, err_msg=name)

    now = EXPECTED["start"]
    aggregator = AggregatorActor(settings, lambda: now)
    aggregator.assign_work(claim_shards(store, keys.PREDICTIONS), CAMERAS_BY_ROOM)
    aggregator.run_step()
    now += 150  # past the idle timeout of the last interval
    aggregator.run_step()
    assert_responses(api, EXPECTED["resumed_responses"])
    assert not any(store.streams.get_loss_counts().values())


def test_model_file_keeps_every_tensor_and_card_field_through_load_and_save(tmp_path):
    saved_path = tmp_path / "model.safetensors"
    Recognizer.load(MODEL_PATH).save(saved_path)
    stored, saved = load_file(MODEL_PATH), load_file(saved_path)
    assert {"network", "finder", "cue"} <= {name.partition(".")[0] for name in stored}
    assert saved.keys() == stored.keys()
    assert all(saved[name].equal(tensor) for name, tensor in stored.items())
    stored_card, saved_card = read_card_json(MODEL_PATH), read_card_json(saved_path)
    # Version 2 stores the blend as decision weights.
    for old_name, name in {
        "with_cue": "with_appearance",
        "without_cue": "without_appearance",
    }.items():
        thresholds = {label: -weights["bias"] for label, weights in saved_card[name].items()}
        assert thresholds == stored_card.pop(old_name)["thresholds"]
    assert_contains(saved_card, stored_card | {"version": 2})


@pytest.mark.parametrize("name", ["stills", "skeletons"])
def test_dataset_manifest_keeps_every_field(name, tmp_path):
    extract_archive("training.tar.xz", tmp_path)
    stored = json.loads((tmp_path / name / "dataset.json").read_text())
    assert_contains(json.loads(Dataset.read(tmp_path / name).model_dump_json()), stored)


def test_tiles_have_their_boxes_proposals_and_feature_maps(tmp_path):
    extract_archive("training.tar.xz", tmp_path)
    tiles = Tiles(tmp_path / "stills")
    assert [tile.boxes.tolist() for tile in tiles.people] == EXPECTED["tile_boxes"]
    scores = [tile.proposals.scores.tolist() for tile in tiles.people]
    assert scores == EXPECTED["tile_proposal_scores"]
    maps = tiles.load_maps(np.arange(len(tiles.people)))
    assert_contains([level.mean().item() for level in maps], EXPECTED["tile_map_means"])


def test_run_resumes_without_retraining_and_evaluates_to_the_same_metrics(tmp_path, monkeypatch):
    extract_archive("training.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path)
    metrics = json.loads(run_cli("evaluate", "skeletons", "--run", "run", "--json"))
    assert_contains(metrics, EXPECTED["run_metrics"])
    stored = {name: tensor.clone() for name, tensor in load_file("run/model.safetensors").items()}
    run_cli("train", "skeletons", "--out", "run", "--folds", 2, "--effort", 0.05)
    resumed = load_file("run/model.safetensors")
    assert all(resumed[name].equal(tensor) for name, tensor in stored.items())


@pytest.fixture
def results(tmp_path):
    extract_archive("results.tar.xz", tmp_path)
    for path in (tmp_path / "results").rglob("*.json"):
        path.write_text(path.read_text().replace("{directory}", tmp_path.as_posix()))
    return tmp_path / "results"


def test_agree_reads_the_results_directory(results):
    options = ["--bin", 1, "--coded", "all", "--json"]
    output = run_cli("agree", results, results.parent / "coding.csv", *options)
    assert_contains(json.loads(output), EXPECTED["agreement"])


def test_a_new_lesson_is_added_to_the_results_directory_without_loss(results):
    stored_files = {path: path.read_bytes() for path in (results / "monday").iterdir()}
    stored_tables = {path: read_csv(path) for path in results.glob("*.csv")}
    video = write_people_clip(results.parent / "tuesday.mp4", seconds=2, fps=5)
    run_cli("analyze", video, "--out", results, "--interval", 2)
    assert {path: path.read_bytes() for path in stored_files} == stored_files
    for path, stored_rows in stored_tables.items():
        rows = read_csv(path)
        assert len(rows) > len(stored_rows), path.name
        assert_contains(rows[: len(stored_rows)], stored_rows, path.name)
