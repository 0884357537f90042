"""Server-sent event streams."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from classpulse.schemas.pipeline.messages import Origin
from classpulse.serve_app import events
from classpulse.store import keys
from tests.rtsp import wait_until
from tests.service.samples import (
    STUDENT_COUNT,
    create_client,
    make_window_message,
)


def test_room_events_list_only_that_rooms_cameras_and_follow_changes(api, room_with_history):
    api.post("/v1/cameras", json={"id": "elsewhere", "room": "8a", "url": "simulated"})
    threading.Timer(1, lambda: api.patch("/v1/cameras/elsewhere", json={"room": "7b"})).start()
    lines = api.get("/v1/rooms/7b/events?seconds=4").text.split("data: ")[1:]
    first, *_, last = (json.loads(line)["cameras"] for line in lines)
    assert (first, last) == (["front"], ["elsewhere", "front"])


@pytest.mark.parametrize("path", ["/v1/rooms/absent/events", "/v1/skeletons/absent"])
def test_unknown_room_or_camera_gets_a_404_instead_of_a_stream(api, path):
    assert api.get(path).status_code == 404


def test_stream_limit_gives_a_429_until_a_stream_ends(
    settings, store, room_with_history, monkeypatch
):
    monkeypatch.setattr(events, "MAX_STREAMS", 1)
    api = create_client(settings)
    channel = keys.get_skeleton_channel("front")
    with ThreadPoolExecutor() as executor:
        open_stream = executor.submit(api.get, "/v1/skeletons/front?seconds=3")
        wait_until(lambda: store.redis.pubsub_numsub(channel)[0][1])
        assert api.get("/v1/rooms/7b/events?seconds=0").status_code == 429
        assert open_stream.result().status_code == 200
    assert api.get("/v1/rooms/7b/events?seconds=0").status_code == 200


def test_skeleton_stream_sends_normalized_boxes_and_unsubscribes(api, store, room_with_history):
    channel = keys.get_skeleton_channel("front")
    message = make_window_message(Origin(camera="front", room="7b"), 0)
    with ThreadPoolExecutor() as executor:
        open_stream = executor.submit(api.get, "/v1/skeletons/front?seconds=2")
        wait_until(lambda: store.redis.publish(channel, message.pack()))
        response = open_stream.result()
    assert response.headers["Content-Type"].startswith("text/event-stream")
    [line] = [line for line in response.text.splitlines() if line.startswith("data: ")]
    event = json.loads(line.removeprefix("data: "))
    assert event["boxes"][0] == pytest.approx([0, 400 / 1080, 150 / 1920, 700 / 1080], abs=1e-4)
    assert event["too_small"] == [False] * STUDENT_COUNT
    assert set(event["unreadable"].values()) == {0}
    wait_until(lambda: store.redis.pubsub_numsub(channel)[0][1] == 0)
