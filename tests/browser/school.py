"""Writes simulated rooms straight into the store, in place of the pipeline."""

import random
import time

from redis import Redis

from classpulse.schemas.api.cameras import CameraSpec, CameraStatus, Source
from classpulse.schemas.api.intervals import Snapshot
from classpulse.schemas.api.lessons import Lesson
from classpulse.schemas.behaviors import LABELS
from classpulse.store import keys
from classpulse.store.cameras import CameraRecord
from tests.analytics.scripts import make_interval

STUDENT_COUNT = 27
LESSON_SECONDS = 2700


def add_live_room(settings, store, room, state="streaming", reason=None):
    """Add a camera whose status and counts never expire."""
    spec = CameraSpec(id=f"{room} front", room=room, url="simulated", simulated=True)
    sealed = store.cameras.encrypt_source(Source(kind="simulated"))
    store.cameras.add_camera(CameraRecord(spec=spec, sealed=sealed))
    counts = dict(zip(LABELS, (3, 1, 0, 2), strict=False))
    snapshot = Snapshot(t=time.time() + 60, students=STUDENT_COUNT, counts=counts)
    with Redis.from_url(settings.redis_url.get_secret_value()) as redis:
        status = CameraStatus(state=state, reason=reason)
        redis.set(keys.get_status_key(spec.id), status.model_dump_json())
        if state == "streaming":
            redis.set(keys.get_snapshot_key(room), snapshot.model_dump_json())


def write_varied_intervals(store, room, start, count, seed=0):
    """Write `count` 30 s intervals whose counts follow a seeded random walk."""
    generator = random.Random(seed)
    counts = {"hands": 6, "phones": 1, "asleep": 0, "standing": 1}
    limits = {"hands": 16, "phones": 3, "asleep": 1, "standing": 4}
    intervals = []
    for index in range(count):
        for name, limit in limits.items():
            step = generator.choice((-1, 0, 0, 0, 1)) * (4 if name == "hands" else 1)
            counts[name] = min(max(counts[name] + step, 0), limit)
        interval = make_interval(start + 30 * index, students=STUDENT_COUNT, **counts)
        intervals.append(interval.model_copy(update={"room": room, "flags": ["simulated"]}))
    store.history.insert_missing(intervals)


def add_past_lessons(store, room, count, interval_count):
    """Add three lessons a day, back from yesterday, each with `interval_count` intervals."""
    midnight = time.time() // 86400 * 86400
    for index in range(count):
        start = midnight - 86400 * (1 + index // 3) + 3600 * (8 + index % 3)
        title = ("Maths", "History", "Music")[index % 3]
        lesson = Lesson(room=room, title=title, start=start, end=start + LESSON_SECONDS)
        store.lessons.put_lesson(room, lambda lesson=lesson: lesson)
        write_varied_intervals(store, room, start, interval_count, seed=index)


def list_marks(api, room="7b"):
    """Return the stage and start of each mark of the room's newest lesson."""
    lesson = api.get(f"/v1/rooms/{room}/lessons").json()["items"][0]
    return [(mark["stage"], mark["start"]) for mark in lesson["marks"]]
