from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classpulse.perception.windows.buffer import MAX_GAP_SECONDS
from classpulse.schemas.pipeline.messages import FEATURES, HAND_JOINT_COLUMNS, OBSERVED
from tests.perception.builders import collect_messages, make_buffer, make_tracked_frame


@pytest.mark.parametrize("fps", [1, 5, 12.5, 30])
def test_one_message_is_emitted_per_second_at_any_frame_rate(fps):
    messages = collect_messages(make_tracked_frame(n / fps) for n in range(round(8 * fps)))
    assert [(m.span.seq, m.span.start) for m in messages] == [(n, n) for n in range(8)]
    times = messages[-1].windows[0, :, FEATURES.start].astype(float)
    assert times[-1] - times[0] == pytest.approx(3, abs=0.15)


def test_an_empty_room_still_emits_messages():
    messages = collect_messages(make_tracked_frame(n / 5, ()) for n in range(10))
    assert [message.windows.shape[0] for message in messages] == [0, 0]


@pytest.mark.parametrize("kind", ["appearance_scores", "hand_joints"])
def test_the_feature_kind_comes_from_the_field_and_not_from_its_width(kind):
    fields = {"appearance_scores": None, kind: np.zeros((1, HAND_JOINT_COLUMNS), np.float32)}
    (message,) = collect_messages([make_tracked_frame(0, **fields)])
    assert message.feature_kind == kind


def test_missed_frames_are_masked_and_a_new_track_has_a_window_in_its_first_second():
    *_, message = collect_messages(
        make_tracked_frame(n / 5, [7] * (n not in (16, 17)) + [9] * (n >= 17)) for n in range(20)
    )
    assert message.tracks.tolist() == [7, 9]
    assert message.windows[..., OBSERVED].tolist() == [[1] * 12 + [0, 0, 1, 1], [0] * 13 + [1] * 3]


@pytest.mark.parametrize("switch_index", range(1, 5))
def test_a_student_whose_id_switches_within_a_second_is_counted_once(switch_index):
    frames = (make_tracked_frame(n / 5, [7 + (n >= switch_index)]) for n in range(5))
    (message,) = collect_messages(frames)
    assert len(message.tracks) == 1


@given(st.lists(st.sampled_from([0.04, 0.16, 0.2, 0.24, 0.4, 1.2]), min_size=1, max_size=40))
def test_early_flushing_emits_the_same_spans_at_most_one_step_early(intervals):
    frames = [make_tracked_frame(t) for t in np.cumsum(intervals).round(2).tolist()]
    buffer, ends = make_buffer(), []
    for frame in frames:
        ends += [m.span.end for m in buffer.push_frame(frame) + buffer.flush_completed_second()]
        assert max(ends, default=0) <= frame.t + 0.201
    expected = [m.span.end for m in collect_messages(frames) if m.span.end <= frames[-1].t]
    assert ends[: len(expected)] == expected


def test_early_flushing_emits_a_second_with_its_last_frame():
    buffer = make_buffer()
    message_counts = [
        len(buffer.push_frame(make_tracked_frame(n / 5)) + buffer.flush_completed_second())
        for n in range(10)
    ]
    assert message_counts == [0, 0, 0, 0, 1] * 2


def test_a_window_contains_no_frame_of_an_earlier_scene():
    messages = collect_messages(make_tracked_frame(n / 5, scene=int(n >= 12)) for n in range(15))
    assert [(m.span.end, m.span.scene) for m in messages[2:]] == [(2.4, 0), (3, 1)]
    assert messages[-1].windows[0, :, OBSERVED].sum() == 3


@given(st.sampled_from([0, 1.8e9]), st.lists(st.floats(-0.5, 4), min_size=1, max_size=60))
def test_spans_are_in_order_and_cover_no_gap(start_time, intervals):
    times = start_time + np.cumsum(intervals)
    spans = [m.span for m in collect_messages(map(make_tracked_frame, times.tolist()))]
    assert [span.seq for span in spans] == list(range(len(spans)))
    assert all(first.end <= second.start for first, second in pairwise(spans))
    for span in spans:
        assert span.start < span.end <= np.floor(span.start) + 1
        assert span.end - times[times < span.end].max() <= MAX_GAP_SECONDS + 1e-3
