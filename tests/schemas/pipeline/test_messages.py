import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classpulse.schemas.pipeline.messages import (
    FEATURES,
    HAND_JOINT_COLUMNS,
    Origin,
    Span,
    UndecodableError,
    WindowMessage,
)


def make_message(track_count, room="r", feature_kind="none", feature_count=0):
    shape = (track_count, 16, FEATURES.start + feature_count)
    return WindowMessage(
        span=Span(origin=Origin(camera="c", room=room), seq=3, start=1.5, end=2, size=(640, 480)),
        tracks=np.arange(track_count),
        boxes=np.ones((track_count, 4), np.float32),
        windows=np.random.default_rng(0).random(shape).astype(np.float16),
        feature_kind=feature_kind,
    )


@given(st.integers(0, 50), st.text())
def test_pack_and_unpack_round_trip(track_count, room):
    sent = make_message(track_count, room)
    received = WindowMessage.unpack(sent.pack())
    assert received.span == sent.span
    np.testing.assert_array_equal(received.windows, sent.windows, strict=True)


@given(st.binary(max_size=40) | st.integers(0, 1900).map(lambda end: make_message(1).pack()[:end]))
def test_random_or_truncated_bytes_are_undecodable(data):
    with pytest.raises(UndecodableError):
        WindowMessage.unpack(data)


def test_error_names_an_unsupported_wire_version():
    with pytest.raises(UndecodableError, match="version 2"):
        WindowMessage.unpack(msgpack.packb({"v": 2}))


@pytest.mark.parametrize(
    ("kind", "column_count"),
    [("none", 0), ("appearance_scores", 8), ("hand_joints", HAND_JOINT_COLUMNS)],
)
def test_unpack_infers_the_feature_kind_of_a_message_from_0_2_0(kind, column_count):
    fields = msgpack.unpackb(make_message(2, "r", kind, column_count).pack())
    del fields["feature_kind"]
    assert WindowMessage.unpack(msgpack.packb(fields)).feature_format == (kind, column_count)


def test_explicit_feature_kind_takes_precedence_over_the_column_count():
    message = make_message(2, "r", "appearance_scores", HAND_JOINT_COLUMNS)
    assert WindowMessage.unpack(message.pack()).feature_kind == "appearance_scores"


@pytest.mark.parametrize(
    ("kind", "column_count"), [("none", 8), ("appearance_scores", 0), ("hand_joints", 8)]
)
def test_feature_kind_that_contradicts_the_column_count_is_rejected(kind, column_count):
    with pytest.raises(ValueError, match=f"feature_kind is {kind}"):
        make_message(2, "r", kind, column_count)


@pytest.mark.parametrize("windows", [None, "text", [1, 2]])
def test_message_from_0_2_0_with_invalid_windows_is_undecodable(windows):
    fields = msgpack.unpackb(make_message(2).pack()) | {"windows": windows}
    del fields["feature_kind"]
    with pytest.raises(UndecodableError):
        WindowMessage.unpack(msgpack.packb(fields))
