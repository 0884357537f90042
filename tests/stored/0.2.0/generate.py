"""Write the fixtures of this directory. It runs on release 0.2.0 only: see README.md."""

import atexit
import json
import lzma
import os
import pickle
import shutil
import sys
import tarfile
import tempfile
import time
from base64 import b64encode
from contextlib import chdir
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from classpulse.cluster.private_redis import PrivateRedis
from classpulse.perception.buffer import SkeletonBuffer
from classpulse.schemas.wire import Origin, WindowMessage
from classpulse.training.tiles import Tiles
from click.testing import CliRunner
from fastapi.testclient import TestClient

import classpulse
from classpulse.actors.aggregator import AggregatorActor
from classpulse.cli import main
from classpulse.models.card import SHIPPED
from classpulse.models.classifier import Classifier
from classpulse.perception.stage import Perception
from classpulse.schemas.settings import load_settings
from classpulse.serve_app.api import create_api
from classpulse.store import Store, keys
from classpulse.store.backup import write_backup
from classpulse.store.streams import Shard
from classpulse.training.simulator import Classroom, bodies
from classpulse.video.files import VideoFile
from tests.media import people_clip, people_picture

START = int(datetime(2026, 9, 7, 9, tzinfo=UTC).timestamp())
CAMERA_ROOMS = {"front": "7b", "back": "a:b* 音乐"}
TIMETABLE = """date,start,end,title,template
2026-09-08,09:00,09:45,Music,music
2026-09-09,10:00,10:45,Maths,
"""


class FixedDatetime(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.fromtimestamp(time.time(), tz)


def run_cli(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", "utf-8")


def encode_bytes(value):
    return b64encode(value).decode()


def dump_redis(redis):
    """Return commands that rebuild every key without an expiry, on any version of Redis."""
    commands = []
    for key in sorted(redis.keys()):
        if redis.ttl(key) != -1:
            continue
        match redis.type(key):
            case b"string":
                commands.append(["SET", key, redis.get(key)])
            case b"hash":
                commands += [["HSET", key, *item] for item in redis.hgetall(key).items()]
            case b"set":
                commands.append(["SADD", key, *sorted(redis.smembers(key))])
            case b"zset":
                members = redis.zrange(key, 0, -1, withscores=True)
                commands += [["ZADD", key, repr(score), member] for member, score in members]
            case b"stream":
                commands.append(["XGROUP", "CREATE", key, "owners", "0", "MKSTREAM"])
                for entry_id, fields in redis.xrange(key):
                    commands.append(["XADD", key, entry_id, *sum(fields.items(), ())])
                if pending_count := redis.xpending(key, "owners")["pending"]:
                    group = ["GROUP", "owners", "owner", "COUNT", str(pending_count)]
                    commands.append(["XREADGROUP", *group, "STREAMS", key, ">"])
            case key_type:
                raise ValueError(f"Unsupported key type {key_type}.")
    return [
        [encode_bytes(word if isinstance(word, bytes) else word.encode()) for word in command]
        for command in commands
    ]


def build_windows(settings, epochs):
    """Return 93 s of windows per camera: skeletons only for `front`, with appearance for `back`."""
    video = VideoFile(people_clip(Path("camera.mp4"), seconds=93, fps=5))
    frames = {
        "front": Classroom(3, 12).frames(seconds=93),
        "back": Perception(settings).follow(video.frames(5)),
    }
    windows = []
    for camera, room in CAMERA_ROOMS.items():
        buffer = SkeletonBuffer(Origin(camera=camera, room=room, epoch=epochs[camera]))
        for message in buffer.drain(frames[camera]):
            span = message.span
            times = {"start": span.start + START, "end": span.end + START}
            windows.append(message.model_copy(update={"span": span.model_copy(update=times)}))
    return windows


def write_store(output_directory):
    server = PrivateRedis(Path("redis").resolve())
    server.ensure_running()
    atexit.register(server.stop)
    settings = load_settings(redis_url=server.url, secret_key="k" * 32, token="the-token")
    store, classifier = Store(settings), Classifier(settings)
    store.check_format()
    api = TestClient(create_api(settings), headers={"Authorization": "Bearer the-token"})

    def send_request(method, path, **options):
        response = api.request(method, f"/v1/{path}", **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    zone = [[0, 0], [0.05, 0], [0.05, 0.1]]
    ticks = count(START + 200)
    with (
        patch("time.time", lambda: next(ticks)),
        patch("classpulse.serve_app.lesson_routes.datetime", FixedDatetime),
    ):
        for camera in (
            {"id": "front", "room": "7b", "url": "simulated?students=12&seed=3"},
            {"id": "back", "room": CAMERA_ROOMS["back"], "url": "rtsp://u:pw@127.0.0.1:1/a"},
            {"id": "side", "room": "8a", "url": "simulated", "area": "left", "paused": True},
        ):
            send_request("POST", "cameras", json=camera)
        send_request("PATCH", "cameras/side", json={"teacher_zone": zone, "ignore_zones": [zone]})
        send_request("PUT", "rooms/7b/options", json={"teacher": True})
        send_request("PUT", "rooms/8a/timetable?timezone=UTC", content=TIMETABLE)
        lesson = {"title": "Music 音乐", "start": START, "end": START + 90}
        lesson_id = send_request("POST", "rooms/7b/lessons", json=lesson)["id"]
        marks = [
            {"stage": "explanation", "start": START},
            {"stage": "group_performance", "start": START + 30},
        ]
        send_request("PATCH", f"lessons/{lesson_id}", json={"marks": marks})
        tokens = {
            access["name"]: send_request("POST", "tokens", json=access)["token"]
            for access in ({"name": "ann", "role": "teacher", "rooms": ["7b"]}, {"name": "bob"})
        }
        send_request("DELETE", "tokens/bob")

    windows = build_windows(
        settings, store.leases.claim_cameras("first", dict.fromkeys(CAMERA_ROOMS))
    )
    indices = dict.fromkeys(map(keys.shard_of, CAMERA_ROOMS.values()))
    window_shards, prediction_shards = (
        [Shard(name, *lease) for lease in store.leases.claim_shards("first", name, indices).items()]
        for name in (keys.WINDOWS, keys.VERDICTS)
    )
    now = START
    aggregator = AggregatorActor(settings, lambda: now)
    aggregator.assign(prediction_shards, {room: {key} for key, room in CAMERA_ROOMS.items()})

    def publish_windows(first_second, end_second):
        for message in windows:
            if first_second <= message.span.start - START < end_second:
                assert store.streams.publish(message)

    def relay_windows():
        for shard in window_shards:
            while entries := store.streams.read(shard):
                messages = classifier.classify([WindowMessage.unpack(e.message) for e in entries])
                packed = [message.pack() for message in messages]
                store.streams.forward(shard, list(zip(entries, packed, strict=True)))

    publish_windows(0, 80)
    relay_windows()
    while aggregator.step():
        pass
    publish_windows(80, 88)
    relay_windows()
    publish_windows(88, 90)
    for shard in window_shards:  # delivered and not acknowledged
        store.streams.read(shard)
    publish_windows(90, 93)

    rooms = ["7b", "a%3Ab*%20%E9%9F%B3%E4%B9%90", "8a"]
    interval_paths = [f"rooms/{room}/intervals" for room in rooms[:2]]
    paths = ["cameras", "rooms", "tokens", "audit", f"lessons/{lesson_id}", *interval_paths]
    paths += [f"rooms/{room}/lessons" for room in rooms]
    store.redis.delete(*map(keys.snapshot, CAMERA_ROOMS.values()))  # they expire within seconds
    expected = {
        "start": START,
        "tokens": tokens,
        "responses": {path: send_request("GET", path) for path in paths},
    }
    commands = json.dumps(dump_redis(store.redis)).encode()
    (output_directory / "redis.json.xz").write_bytes(lzma.compress(commands))
    write_backup(store, output_directory / "backup.gz")

    predictions = classifier.classify([m for m in windows if m.span.start >= START + 88])
    expected["scores"] = {
        f"{message.span.origin.camera} {message.span.seq}": np.nan_to_num(message.scores, nan=-1)
        .astype(float)
        .round(4)
        .tolist()
        for message in predictions
    }
    relay_windows()
    for now in (START, START + 150):  # noqa: B007  (the aggregator's clock reads it)
        while aggregator.step():
            pass
    expected["resumed_responses"] = {path: send_request("GET", path) for path in interval_paths}
    server.stop()
    return expected


def write_training():
    cv2.imwrite("people.jpg", people_picture(), [cv2.IMWRITE_JPEG_QUALITY, 60])
    annotation = {"image_id": 1, "category_id": 1, "bbox": [70, 110, 170, 500]}
    coco = {
        "images": [{"id": 1, "file_name": "people.jpg", "room": "7b"}],
        "categories": [{"id": 1, "name": "standing"}],
        "annotations": [annotation],
    }
    write_json(Path("labels.json"), coco)
    run_cli("extract", "labels.json", "--rest-are-other", "--tiles", 9, "--out", "stills")

    rng, sequences = np.random.default_rng(0), []
    postures = {"raising_hand": "hand_high", "stretching": "stretching", "other": "listening"}
    for index in range(12):
        label = list(postures)[index % 3]
        body = bodies.joints(bodies.personal(postures[label], rng)[None], np.zeros(1))[0]
        sequences.append(
            {
                "label": label,
                "keypoint": 500 + body[:, [0, 2]] * [200, -200] + rng.normal(0, 1, (1, 15, 17, 2)),
                "keypoint_score": np.full((1, 15, 17), 0.9),
                "group": f"room-{index % 2}",
            }
        )
    Path("skeletons.pkl").write_bytes(pickle.dumps(sequences))
    run_cli("extract", "skeletons.pkl", "--fps", 5, "--out", "skeletons")
    for manifest in Path().glob("*/dataset.json"):
        manifest.write_text(manifest.read_text().replace(f"{Path.cwd()}/", ""))
    run_cli("train", "skeletons", "--out", "run", "--folds", 2, "--effort", 0.05)
    metrics = json.loads(run_cli("evaluate", "skeletons", "--run", "run", "--json"))
    shutil.rmtree("run/evaluation")
    for checkpoint in Path("run").rglob("*.checkpoint"):  # large, and unused once a fold is trained
        checkpoint.unlink()
    tiles = Tiles(Path("stills"))
    return {
        "run_metrics": metrics,
        "tile_boxes": [tile.boxes.tolist() for tile in tiles.people],
        "tile_proposal_scores": [tile.proposals.scores.tolist() for tile in tiles.people],
        "tile_map_means": [level.mean().item() for level in tiles.maps(np.arange(9))],
    }


def write_results():
    people_clip(Path("monday.mp4"), seconds=6, fps=5, keyframe_every=30)
    Path("stages.csv").write_text("stage,start\nexplanation,0:00\ngroup performance,0:04\n")
    Path("coding.csv").write_text("lesson,behavior,start,end\nmonday,standing,1,3\n")
    options = ["--stages", "stages.csv", "--interval", 2, "--tracks"]
    run_cli("analyze", "monday.mp4", "--out", "results", *options)
    for path in Path("results").rglob("*.*"):
        path.write_bytes(path.read_bytes().replace(os.fsencode(Path.cwd()), b"{directory}"))
    return {
        "agreement": json.loads(run_cli("agree", "results", "coding.csv", "--bin", 1, "--json"))
    }


def write_archive(path, names):
    owner = {"uid": 0, "gid": 0, "uname": "", "gname": ""}
    with tarfile.open(path, "w:xz") as archive:
        for name in names:
            archive.add(name, filter=lambda info: info.replace(**owner, deep=False))


if __name__ == "__main__":
    assert classpulse.__version__ == "0.2.0"
    output_directory = Path(sys.argv[1]).resolve()
    shutil.copyfile(SHIPPED, output_directory / "model.safetensors")
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        expected = write_store(output_directory) | write_training() | write_results()
        write_archive(
            output_directory / "training.tar.xz",
            ["people.jpg", "stills", "skeletons.pkl", "skeletons", "run"],
        )
        write_archive(output_directory / "results.tar.xz", ["coding.csv", "results"])
    write_json(output_directory / "expected.json", expected)
