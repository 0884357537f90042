"""Interval pages, exports and deletion."""

import csv

from classpulse.schemas.api.intervals import Interval
from classpulse.store import keys
from tests.serve_app.samples import START, get_time_shares
from tests.service.samples import write_history, write_past_intervals


def test_intervals_are_paginated_oldest_first(api, store):
    starts = list(range(1_800_000_000, 1_800_000_210, 30))
    write_history(
        store,
        "7b",
        [Interval(room="7b", start=start, end=start + 30, coverage=1) for start in starts],
    )

    def read_pages(**query):
        page = api.get("/v1/rooms/7b/intervals", params=query).json()
        later_pages = read_pages(**query | {"cursor": page["next"]}) if page["next"] else []
        return [[item["start"] for item in page["items"]], *later_pages]

    assert read_pages(limit=3) == [starts[:3], starts[3:6], starts[6:]]
    assert read_pages(limit=2, start=starts[1], end=starts[5]) == [starts[1:3], starts[3:5]]
    assert api.get("/v1/rooms/7c/intervals").status_code == 404
    for query in ("limit=0", "limit=1001", "cursor=x", "start=nan"):
        assert api.get(f"/v1/rooms/7b/intervals?{query}").status_code == 422


def test_coarsened_export_counts_a_long_instance_once(api, store, room_with_history):
    store.delete_history("7b")
    write_past_intervals(store, "7b", START, 1, asleep=1)
    continuation = store.history.read_intervals("7b", 1)[0]
    continuation.started["sleeping"] = 0
    store.history.insert_missing(
        [
            continuation.model_copy(update={"start": START + offset, "end": START + offset + 30})
            for offset in range(30, 240, 30)
        ]
    )
    rows = list(csv.DictReader(api.get("/v1/rooms/7b/export?step=120").text.splitlines()))
    values = [
        (row["instances_sleeping"], row["started_sleeping"], row["seconds_sleeping"])
        for row in rows
    ]
    assert values == [("1", "1", "120.0"), ("1", "0", "120.0")]
    shifted = api.get(f"/v1/rooms/7b/export?step=120&format=json&start={START + 30}").json()
    assert [item["end"] - START for item in shifted] == [150, 240]
    assert "multiple" in api.get("/v1/rooms/7b/export?step=100").text
    write_past_intervals(store, "7b", START - 500 * 86400, 1)
    assert "400 days" in api.get("/v1/rooms/7b/export").text


def test_history_is_deleted_by_room_and_time_range(api, store, room_with_history):
    write_past_intervals(store, "8a", START)
    api.post("/v1/rooms/7b/lessons", json={"start": START, "end": START + 200})
    response = api.delete(f"/v1/rooms/7b/intervals?start={START}&end={START + 300}")
    assert (response.json(), len(get_time_shares(api))) == ({"intervals": 10, "lessons": 1}, 10)
    assert len(store.history.read_intervals("8a", 99)) == 20
    assert api.delete("/v1/rooms/7b/intervals").status_code == 422


def test_history_of_a_room_without_cameras_expires(api, store, room_with_history):
    write_past_intervals(store, "gone", START - 366 * 86400)
    store.retention.delete_expired_if_due()
    assert store.history.list_rooms() == {"7b"} and not store.redis.exists(
        keys.get_history_key("gone")
    )
    assert len(get_time_shares(api)) == 20
