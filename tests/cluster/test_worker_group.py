"""A camera's state, combined from its actors' reports."""

from types import SimpleNamespace

import numpy as np

from classpulse.actors.base import ActorReport
from classpulse.actors.buffer import BufferActor
from classpulse.actors.ingest import Feed
from classpulse.cluster import worker_group
from classpulse.schemas.api.cameras import CameraStatus, Source
from classpulse.schemas.api.intervals import IMAGE_WASHED_OUT
from classpulse.schemas.pipeline.skeleton import TrackedFrame
from tests.service.samples import T0, add_leased_camera


def test_unusable_image_is_the_state_until_it_recovers(settings, store, monkeypatch):
    def get_status_after_frame(second, *flags):
        arrays = np.zeros(0, np.int64), np.zeros((0, 4), "f4"), np.zeros((0, 17, 3), "f4")
        frame = TrackedFrame(T0 + second, (640, 360), *arrays, flags=frozenset(flags))
        buffer.push_frames([(feed.lease, frame)])
        slots[BufferActor].report = buffer.assign_work([feed.origin])
        return group.get_status(feed)

    def create_slot(actor_class, *_, **__):
        report = ActorReport({feed.lease: CameraStatus(state="streaming")})
        return slots.setdefault(actor_class, SimpleNamespace(report=report))

    feed, slots = Feed(add_leased_camera(store), Source(kind="rtsp")), {}
    monkeypatch.setattr(worker_group, "ActorSlot", create_slot)
    placement = SimpleNamespace(build_actor_options=lambda **_: {})
    group, buffer = worker_group.WorkerGroup(settings, placement), BufferActor(settings)
    buffer.assign_work([feed.origin])
    expected = CameraStatus(state="unusable", reason="the image is washed out")
    assert get_status_after_frame(0, IMAGE_WASHED_OUT) == expected
    assert get_status_after_frame(1) == CameraStatus(state="streaming")
