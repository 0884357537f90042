"""Sample cameras, messages and history for the tests of the store, the actors and the API."""

import numpy as np
from fastapi.testclient import TestClient

from classpulse.schemas.api.cameras import CameraSpec, Source
from classpulse.schemas.behaviors import LABELS
from classpulse.schemas.pipeline.messages import (
    FEATURES,
    WINDOW_FRAMES,
    Origin,
    PredictionMessage,
    Span,
    WindowMessage,
)
from classpulse.schemas.settings import Settings
from classpulse.serve_app.api import create_api
from classpulse.store import Store
from classpulse.store.cameras import CameraRecord
from classpulse.store.keys import PREDICTIONS, WINDOWS, get_shard_index
from classpulse.store.streams import RoomChange, Shard
from tests.analytics.scripts import make_interval

ROOM = "a:b* 音乐"
T0 = 1_800_000_000
STUDENT_COUNT = 6


def create_store(settings, **overrides):
    return Store(Settings(**dict(settings) | overrides))


def create_client(settings, **overrides):
    api = create_api(Settings(**dict(settings) | overrides))
    return TestClient(api, headers={"Authorization": "Bearer the-token"})


def add_leased_camera(store, camera_id="front", room=ROOM, owner="first"):
    """Add a simulated camera, claim its lease, and return its `Origin`."""
    spec = CameraSpec(id=camera_id, room=room, url="simulated")
    encrypted_source = store.cameras.encrypt_source(Source(kind="simulated"))
    store.cameras.add_camera(CameraRecord(spec=spec, sealed=encrypted_source))
    epoch = store.leases.claim_cameras(owner, {camera_id: None})[camera_id]
    return Origin(camera=camera_id, room=room, epoch=epoch)


def claim_shard(store, stream, owner="first"):
    """Claim `ROOM`'s shard of `stream` under a new epoch."""
    index = get_shard_index(ROOM)
    return Shard(stream, index, store.leases.claim_shards(owner, stream, {index: None})[index])


def count_queued_messages(store):
    """Return the numbers of (windows, predictions) in `ROOM`'s shard."""
    backlog = store.streams.get_backlog(get_shard_index(ROOM))
    return backlog[WINDOWS].message_count, backlog[PREDICTIONS].message_count


def make_window_message(origin, second):
    span = Span(
        origin=origin, seq=second, start=T0 + second, end=T0 + second + 1, size=(1920, 1080)
    )
    boxes = [(200 * seat, 400, 200 * seat + 150, 700) for seat in range(STUDENT_COUNT)]
    return WindowMessage(
        span=span,
        tracks=np.arange(STUDENT_COUNT),
        boxes=np.array(boxes, np.float32),
        windows=np.full((STUDENT_COUNT, WINDOW_FRAMES, FEATURES.start), 0.123, np.float16),
    )


def make_packed_prediction(packed_window):
    """A fake classifier: the first student raises a hand for five seconds in every ten."""
    message = WindowMessage.unpack(packed_window)
    first_label = "raising_hand" if message.span.seq % 10 < 5 else "other"
    labels = [first_label, *["other"] * (STUDENT_COUNT - 1)]
    scores = np.eye(len(LABELS), dtype=np.float32)[[LABELS.index(label) for label in labels]]
    return PredictionMessage(
        span=message.span,
        tracks=message.tracks,
        boxes=message.boxes,
        labels=list(LABELS),
        scores=scores,
    ).pack()


def relay_windows(store, shard):
    """Do one step of a relay actor, with the fake classifier."""
    entries = store.streams.read_entries(shard)
    predictions = [(entry, make_packed_prediction(entry.message)) for entry in entries]
    store.streams.forward_predictions(shard, predictions)


def write_history(store, room, intervals):
    shard = claim_shard(store, PREDICTIONS)
    store.streams.commit_changes(shard, [], [RoomChange(room, b"", intervals)])


def write_past_intervals(store, room, start, count=20, **interval_options):
    """Write `count` consecutive 30 s intervals of a class of 40."""
    intervals = [make_interval(start + 30 * index, **interval_options) for index in range(count)]
    store.history.insert_missing([item.model_copy(update={"room": room}) for item in intervals])
