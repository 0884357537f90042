"""The aggregator actor, stepped manually against a real Redis, without Ray."""

import time

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from classpulse.actors.aggregator import MAX_TRANSIT_SECONDS, AggregatorActor
from classpulse.analytics.counting.aggregator import RoomAggregator
from classpulse.schemas.behaviors import LABELS
from classpulse.schemas.pipeline.messages import PredictionMessage
from classpulse.store import keys
from classpulse.store.keys import PREDICTIONS, WINDOWS
from classpulse.store.unreadable_states import KEY_PREFIX, LOSS_FIELD
from tests.service.samples import (
    ROOM,
    STUDENT_COUNT,
    T0,
    add_leased_camera,
    claim_shard,
    make_packed_prediction,
    make_window_message,
    relay_windows,
)

CAMERAS_BY_ROOM = {ROOM: {"front"}}
FAULTS = ("none", "resend", "relay crash", "aggregator crash", "second aggregator", "backlog")


class FakeClock:
    now = float(T0)

    def __call__(self):
        return self.now


def start_aggregator(settings, store, clock=lambda: T0):
    actor = AggregatorActor(settings, clock)
    actor.assign_work([claim_shard(store, PREDICTIONS)], CAMERAS_BY_ROOM)
    actor.run_step()
    return actor


def drain_streams(store, shard, actor):
    while store.streams.read_entries(shard):
        relay_windows(store, shard)
    while actor.run_step():
        pass


@hypothesis_settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(faults=st.lists(st.sampled_from(FAULTS), min_size=40, max_size=40))
def test_each_window_takes_effect_exactly_once_under_any_fault_sequence(settings, store, faults):
    store.redis.flushall()
    settings.interval_seconds = 10
    reference = RoomAggregator(ROOM, LABELS, settings, withhold=True)
    origin, shard = add_leased_camera(store), claim_shard(store, WINDOWS)
    actor = start_aggregator(settings, store)
    for second, fault in enumerate(faults):
        message = make_window_message(origin, second)
        reference.add_message(PredictionMessage.unpack(make_packed_prediction(message.pack())))
        for _ in range(2 if fault == "resend" else 1):
            store.streams.publish_window(message)
        if fault == "backlog":
            continue
        if fault == "relay crash":
            store.streams.read_entries(shard)
            shard = claim_shard(store, WINDOWS)
        relay_windows(store, shard)
        if fault == "aggregator crash":
            store.streams.read_entries(claim_shard(store, PREDICTIONS))
            actor = start_aggregator(settings, store)
        elif fault == "second aggregator":
            fenced_actor, actor = actor, start_aggregator(settings, store)
            fenced_actor.run_step()
        actor.run_step()
    drain_streams(store, shard, actor)
    expected = reference.advance_watermark(reference.watermark)
    assert [interval.instances["raising_hand"] for interval in expected] == [1, 1, 1]
    assert store.history.read_intervals(ROOM, 9) == expected
    assert not any(store.streams.get_loss_counts().values())


def test_undecodable_prediction_is_dead_lettered_and_later_ones_are_consumed(settings, store):
    origin, shard = add_leased_camera(store), claim_shard(store, WINDOWS)
    for second in range(40):
        store.streams.publish_window(make_window_message(origin, second))
        if second == 3:
            relay_windows(store, shard)
            stream_key = keys.get_stream_key(PREDICTIONS, shard.shard_index)
            store.redis.xadd(stream_key, {"message": b"\xc1 invalid"})
    drain_streams(store, shard, start_aggregator(settings, store))
    [interval] = store.history.read_intervals(ROOM, 9)
    assert (interval.coverage, interval.students) == (1, STUDENT_COUNT)
    assert store.streams.get_loss_counts()[PREDICTIONS, "set_aside"] == 1


def test_idle_timeout_closes_an_interval_only_after_the_streams_have_drained(settings, store):
    origin, shard, clock = add_leased_camera(store), claim_shard(store, WINDOWS), FakeClock()
    actor = start_aggregator(settings, store, clock)
    store.streams.publish_window(make_window_message(origin, 0))
    drain_streams(store, shard, actor)
    published_ms = round((time.time() - 98) * 1000)
    delayed_entry = {"message": make_window_message(origin, 1).pack(), "at": published_ms}
    store.redis.xadd(shard.stream_key, delayed_entry)
    clock.now += 100
    actor.run_step()
    assert store.history.read_intervals(ROOM, 9) == []
    clock.now += 2
    drain_streams(store, shard, actor)
    clock.now += MAX_TRANSIT_SECONDS + 1
    actor.run_step()
    covered, uncovered, _ = store.history.read_intervals(ROOM, 9)
    assert covered.coverage == pytest.approx(2 / 30, abs=0.01)
    assert (uncovered.coverage, uncovered.students) == (0, None)


def test_room_without_frames_gets_intervals_only_while_it_has_active_cameras(settings, store):
    clock = FakeClock()
    actor = AggregatorActor(settings, clock)
    shard = claim_shard(store, PREDICTIONS)
    for cameras_by_room, elapsed_seconds in (
        (CAMERAS_BY_ROOM, 0),
        (CAMERAS_BY_ROOM, 45 + MAX_TRANSIT_SECONDS),
        ({}, 1),
        ({}, 600),
    ):
        actor.assign_work([shard], cameras_by_room)
        clock.now += elapsed_seconds
        actor.run_step()
    [interval] = store.history.read_intervals(ROOM, 9)
    assert (interval.start, interval.coverage) == (T0, 0)
    assert store.streams.get_room_states(shard.shard_index) == {}


def publish_seconds(store, origin, seconds):
    for second in seconds:
        store.streams.publish_window(make_window_message(origin, second))


def test_backlog_of_a_second_camera_is_counted(settings, store):
    front, back = (add_leased_camera(store, camera_id) for camera_id in ("front", "back"))
    back.view = back.view.model_copy(update={"area": "back"})
    shard, clock = claim_shard(store, WINDOWS), FakeClock()
    actor = AggregatorActor(settings, clock)
    actor.assign_work([claim_shard(store, PREDICTIONS)], {ROOM: {"front", "back"}})
    actor.run_step()
    clock.now += 100
    for origin in (front, back):
        publish_seconds(store, origin, range(100))
        drain_streams(store, shard, actor)
        clock.now += 5
    intervals = store.history.read_intervals(ROOM, 9)
    assert [(item.coverage, item.students) for item in intervals] == [(1, 2 * STUDENT_COUNT)] * 3
    assert not any(store.streams.get_loss_counts().values())


def test_area_that_never_connects_is_flagged(settings, store):
    origin, shard, clock = add_leased_camera(store), claim_shard(store, WINDOWS), FakeClock()
    actor = AggregatorActor(settings, clock)
    areas = {ROOM: {"main", "back"}}
    actor.assign_work([claim_shard(store, PREDICTIONS)], {ROOM: {"front", "back"}}, areas)
    for start in range(0, 70, 10):
        publish_seconds(store, origin, range(start, start + 10))
        clock.now += 10
        drain_streams(store, shard, actor)
    intervals = store.history.read_intervals(ROOM, 9)
    assert [(item.coverage, item.flags) for item in intervals] == [(0.5, ["area_missing"])] * 2


def test_unreadable_state_is_kept_counted_once_and_flagged(settings, store):
    origin, shard = add_leased_camera(store), claim_shard(store, WINDOWS)
    store.redis.hset(keys.get_room_states_key(shard.shard_index), ROOM, b"\xff unknown")
    start_aggregator(settings, store)
    publish_seconds(store, origin, range(70))
    drain_streams(store, shard, start_aggregator(settings, store))
    assert [item.flags for item in store.history.read_intervals(ROOM, 9)] == [["state_lost"], []]
    assert store.redis.hget(keys.LOSSES, LOSS_FIELD) == b"1"
    assert store.redis.mget(store.redis.keys(KEY_PREFIX + "*")) == [b"\xff unknown"]
