import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classpulse.video.timestamps import (
    LOOKAHEAD_PACKETS,
    MAX_LAG_SECONDS,
    MAX_LEAD_SECONDS,
    FileTimeline,
    LiveTimeline,
)

REGULAR_TIMESTAMPS = np.arange(200) * 0.04


def map_file_timestamps(timestamps):
    timestamps = list(timestamps)
    timeline = FileTimeline(timestamps[0])
    return [
        timeline.map_timestamp(
            timestamp, index == 0, 0, timestamps[index + 1 : index + 1 + LOOKAHEAD_PACKETS]
        )
        for index, timestamp in enumerate(timestamps)
    ]


def shift_timestamps(indices, seconds):
    timestamps = REGULAR_TIMESTAMPS + 1000
    timestamps[indices] += seconds
    return timestamps


FAULTY_TIMESTAMPS = {
    "restart at zero": shift_timestamps(slice(100, None), -1004),
    "step back": shift_timestamps(slice(100, None), -2.5),
    "clock set hours ahead": shift_timestamps(slice(100, None), 7200),
    "one frame hours ahead": shift_timestamps(100, 7200),
    "one frame minutes ahead": shift_timestamps(100, 300),
    "one frame minutes behind": shift_timestamps(100, -300),
    "three frames minutes ahead": shift_timestamps(slice(100, 103), 300),
    "first frame hours ahead": shift_timestamps(0, 7200),
    "first frame minutes behind": shift_timestamps(0, -300),
    "last frame hours ahead": shift_timestamps(199, 7200),
    "stalled": np.zeros(200),
}


@pytest.mark.parametrize("fault", FAULTY_TIMESTAMPS)
def test_file_timeline_removes_discontinuities(fault):
    assert map_file_timestamps(FAULTY_TIMESTAMPS[fault]) == pytest.approx(
        REGULAR_TIMESTAMPS, abs=1e-6
    )


@pytest.mark.parametrize("fault", FAULTY_TIMESTAMPS)
def test_live_timeline_removes_discontinuities(fault):
    timeline = LiveTimeline()
    times = [
        timeline.map_timestamp(timestamp, False, 5e8 + t)
        for timestamp, t in zip(FAULTY_TIMESTAMPS[fault], REGULAR_TIMESTAMPS, strict=True)
    ]
    assert np.array(times) - 5e8 == pytest.approx(
        REGULAR_TIMESTAMPS, abs=MAX_LAG_SECONDS if "step" in fault else 1e-3
    )


def test_file_timeline_keeps_a_pause():
    timestamps = shift_timestamps(slice(100, None), 120)
    assert map_file_timestamps(timestamps) == pytest.approx(timestamps - 1000)


@given(st.sampled_from([0.02, 0.04, 0.2, 1, 5]), st.integers(1, 20))
def test_reordered_frames_keep_their_times_at_any_frame_rate(step, group_count):
    order = [
        0,
        *(4 * group + position for group in range(group_count) for position in (4, 2, 1, 3)),
    ]
    assert map_file_timestamps(np.array(order) * step + 7) == pytest.approx(np.array(order) * step)


@given(st.lists(st.tuples(st.none() | st.floats(-1e9, 1e9), st.booleans()), min_size=1))
def test_live_event_time_stays_near_the_clock_for_any_timestamps(packets):
    timeline = LiveTimeline()
    for now, (timestamp, is_keyframe) in enumerate(packets):
        assert (
            -MAX_LAG_SECONDS
            <= timeline.map_timestamp(timestamp, is_keyframe, now) - now
            <= MAX_LEAD_SECONDS
        )


def test_network_jitter_does_not_affect_event_time():
    timeline = LiveTimeline()
    arrivals = REGULAR_TIMESTAMPS + np.random.default_rng(0).uniform(
        0, 0.5, len(REGULAR_TIMESTAMPS)
    )
    times = [
        timeline.map_timestamp(timestamp, False, now)
        for timestamp, now in zip(REGULAR_TIMESTAMPS, arrivals, strict=True)
    ]
    assert np.diff(times) == pytest.approx(0.04)


@pytest.mark.parametrize("missing", [False, True])
def test_live_timestamps_once_a_second_keep_the_frame_spacing(missing):
    timeline = LiveTimeline()
    times = [
        timeline.map_timestamp(None if missing and index % 25 else index // 25, False, 5e8 + t)
        for index, t in enumerate(REGULAR_TIMESTAMPS)
    ]
    assert np.diff(times) == pytest.approx(0.04, abs=1e-3)
