"""The Prometheus collector."""

import time

from classpulse.schemas.api.cameras import CameraStatus
from classpulse.schemas.api.intervals import Interval
from tests.serve_app.samples import (
    read_samples,
)
from tests.service.samples import ROOM, add_leased_camera, create_client, write_history


def test_replicas_report_identical_metrics_and_omit_stale_ones(api, settings, store):
    def build_interval(start):
        shares = {"sleeping": 0.25, "other": 0.75}
        return Interval(
            room=ROOM, start=start, end=start + 30, coverage=1, students=8, time_share=shares
        )

    epoch = add_leased_camera(store).epoch
    for _ in range(2):
        store.cameras.write_statuses(
            [("front", epoch, CameraStatus(state="streaming"), {"dropped": 2})]
        )
    write_history(store, ROOM, [build_interval(time.time() - 600)])
    assert ("room_students", ROOM) not in read_samples(api)
    write_history(store, ROOM, [build_interval(time.time() - 30)])
    samples = read_samples(api)
    assert samples == read_samples(create_client(settings))
    assert samples["room_students", ROOM] == 8
    assert samples["room_time_share", "sleeping", ROOM] == 0.25
    assert samples["camera_frames_total", "front", "dropped", ROOM] == 4
    api.delete("/v1/cameras/front")
    assert not [key for key in read_samples(api) if ROOM in key]
