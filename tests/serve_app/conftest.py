"""Rooms for the API tests."""

import time

import pytest

from tests.serve_app.samples import START
from tests.service.samples import write_past_intervals


@pytest.fixture
def two_rooms(api, store):
    for room in ("7b", "7b/x"):
        api.post("/v1/cameras", json={"id": room, "room": room, "url": "simulated"})
        write_past_intervals(store, room, time.time() // 30 * 30 - 600)


@pytest.fixture
def room_with_history(api, store):
    api.post("/v1/cameras", json={"id": "front", "room": "7b", "url": "simulated"})
    write_past_intervals(store, "7b", START, hands=4, asleep=1)
