"""Delivery, fencing and limits of the two streams, against a real Redis."""

import pytest
from redis import OutOfMemoryError

from classpulse.schemas.api.intervals import Interval
from classpulse.schemas.pipeline.messages import WindowMessage
from classpulse.store import keys
from classpulse.store.keys import PREDICTIONS, WINDOWS
from classpulse.store.retention import REWRITE_PERIOD_SECONDS
from classpulse.store.streams import DEAD_LETTER_TTL_SECONDS, FencedError, RoomChange
from tests.service.samples import (
    ROOM,
    T0,
    add_leased_camera,
    claim_shard,
    count_queued_messages,
    create_store,
    make_packed_prediction,
    make_window_message,
    relay_windows,
)


def test_new_owner_reads_pending_entries_first_and_old_owner_is_fenced(store):
    streams = store.streams
    origin, old_shard = add_leased_camera(store), claim_shard(store, WINDOWS)
    streams.publish_window(make_window_message(origin, 0))
    [entry] = streams.read_entries(old_shard)
    streams.publish_window(make_window_message(origin, 1))
    new_shard = claim_shard(store, WINDOWS)
    with pytest.raises(FencedError):
        streams.read_entries(old_shard)
    with pytest.raises(FencedError):
        streams.forward_predictions(old_shard, [(entry, make_packed_prediction(entry.message))])
    for second in (0, 1):
        [entry] = streams.read_entries(new_shard)
        assert WindowMessage.unpack(entry.message).span.seq == second
        for _ in range(2):  # the second call is a retry after a lost reply
            streams.forward_predictions(new_shard, [(entry, make_packed_prediction(entry.message))])
    assert count_queued_messages(store) == (0, 2)


def test_commit_is_fenced_and_idempotent(store):
    store.streams.publish_window(make_window_message(add_leased_camera(store), 0))
    relay_windows(store, claim_shard(store, WINDOWS))
    old_shard = claim_shard(store, PREDICTIONS)
    entries = store.streams.read_entries(old_shard)
    new_shard = claim_shard(store, PREDICTIONS)
    interval = Interval(room=ROOM, start=T0 + 30, end=T0 + 60, coverage=1)
    change = RoomChange(ROOM, b"\x00\xffstate", [interval])

    def read_stored_data():
        states = store.streams.get_room_states(new_shard.shard_index)
        return count_queued_messages(store), states, store.history.read_intervals(ROOM, 9)

    with pytest.raises(FencedError):
        store.streams.commit_changes(old_shard, entries, [change])
    assert read_stored_data() == ((0, 1), {}, [])
    for _ in range(2):
        store.streams.commit_changes(new_shard, entries, [change])
    assert read_stored_data() == ((0, 0), {ROOM: change.state}, [interval])


def test_full_stream_rejects_and_counts_new_messages_and_keeps_accepted_ones(settings):
    store = create_store(settings, stream_limit=3)
    origin, shard = add_leased_camera(store), claim_shard(store, WINDOWS)
    messages = [make_window_message(origin, second) for second in range(4)]
    assert list(map(store.streams.publish_window, messages)) == [True, True, True, False]
    relay_windows(store, shard)
    store.streams.publish_window(make_window_message(origin, 4))
    relay_windows(store, shard)
    assert count_queued_messages(store) == (1, 3)
    assert store.streams.get_loss_counts()[WINDOWS, "overflow"] == 1


def test_trimmed_pending_entry_is_counted_and_skipped(store):
    origin, shard = add_leased_camera(store), claim_shard(store, WINDOWS)
    store.streams.publish_window(make_window_message(origin, 0))
    store.streams.read_entries(shard)
    store.redis.xtrim(shard.stream_key, 0, approximate=False)
    store.streams.publish_window(make_window_message(origin, 1))
    assert [len(store.streams.read_entries(shard)) for _ in range(2)] == [0, 1]
    assert store.streams.get_loss_counts()[WINDOWS, "trimmed"] == 1


def test_consumers_can_drain_a_redis_at_maxmemory(store):
    origin, shard = add_leased_camera(store), claim_shard(store, WINDOWS)
    store.streams.publish_window(make_window_message(origin, 0))
    store.redis.config_set("maxmemory", 1)
    try:
        with pytest.raises(OutOfMemoryError):
            store.streams.publish_window(make_window_message(origin, 1))
        relay_windows(store, shard)
    finally:
        store.redis.config_set("maxmemory", 0)
    assert count_queued_messages(store) == (0, 1)


def test_dead_lettered_message_is_counted_and_expires(store):
    shard = claim_shard(store, WINDOWS)
    store.streams.publish_window(make_window_message(add_leased_camera(store), 0))
    [entry] = store.streams.read_entries(shard)
    store.streams.dead_letter_entry(shard, entry)
    [key] = store.redis.keys(f"{keys.DEAD_LETTER_PREFIX}*")
    assert store.redis.get(key) == entry.message
    assert 0 < store.redis.ttl(key) <= DEAD_LETTER_TTL_SECONDS < 15 * 60 - REWRITE_PERIOD_SECONDS
    assert count_queued_messages(store) == (0, 0)
    assert store.streams.get_loss_counts()[WINDOWS, "set_aside"] == 1
