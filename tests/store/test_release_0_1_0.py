"""Data written by release 0.1.0, using that release's code, is still readable."""

import json
from base64 import b64decode
from pathlib import Path

from safetensors.torch import load_file, save_file

from classpulse.models.card import METADATA_KEY, Card
from classpulse.models.recognizer import Recognizer
from classpulse.schemas.pipeline.messages import PredictionMessage
from classpulse.store import keys
from tests.analytics.scripts import count_intervals, make_aggregator, make_lesson

STORED = json.loads((Path(__file__).parents[1] / "service" / "stored-by-0.1.0.json").read_text())
MESSAGES = make_lesson(["z" * 70, "hhh." * 18, "." * 70])


def test_stored_history_and_open_interval_continue_with_identical_results(store):
    store.redis.zadd(keys.get_history_key("room"), {b64decode(STORED["interval"]): 0})
    aggregator = make_aggregator()
    aggregator.restore_state(b64decode(STORED["state"]))
    queued_message = PredictionMessage.unpack(b64decode(STORED["verdict"]))
    new_intervals = count_intervals([queued_message, *MESSAGES[46:]], aggregator)
    stored, expected = store.history.read_intervals("room", 9), count_intervals(MESSAGES)
    for interval in expected[: len(stored)]:
        interval.timeline = interval.hand_map = None  # 0.1.0 stored neither
    assert stored + new_intervals == expected


def test_stored_camera_login_decrypts(store):
    store.redis.hset(keys.CAMERAS, "front", STORED["camera"])
    assert store.cameras.decrypt_source(store.cameras.get_camera("front")).password == "pw"


def test_version_1_model_file_loads(tmp_path):
    recognizer, path = Recognizer(Card(labels=["waving", "other"])), tmp_path / "model"
    recognizer.save(path)
    tensors = {
        name.replace("network.", "stagcn."): tensor for name, tensor in load_file(path).items()
    }
    save_file(tensors, path, {METADATA_KEY: '{"version": 1, "labels": ["waving", "other"]}'})
    assert Recognizer.load(path).network.head.weight.equal(recognizer.network.head.weight)
