"""A looped file's flag, from the skeleton buffer through the wire format to the intervals."""

import numpy as np
import pytest

from classpulse.perception.windows.buffer import SkeletonBuffer
from classpulse.schemas.pipeline.messages import Origin, Span
from classpulse.schemas.pipeline.skeleton import TrackedFrame
from tests.analytics.scripts import count_intervals, make_message


@pytest.mark.parametrize(("is_looped_file", "expected"), [(True, ["looped_file"]), (False, [])])
def test_only_intervals_of_a_looped_file_are_flagged(is_looped_file, expected):
    buffer = SkeletonBuffer(Origin(camera="a", room="room", is_looped_file=is_looped_file))
    arrays = np.empty(0, np.int64), np.empty((0, 4), np.float32), np.empty((0, 17, 3), np.float32)
    frames = [TrackedFrame(index / 5, (640, 480), *arrays) for index in range(20)]
    messages = [
        make_message(0, []).model_copy(update={"span": Span(**window.span.model_dump())})
        for window in buffer.stream_messages(frames)
    ]
    intervals = count_intervals(messages, interval_seconds=2)
    assert [interval.flags for interval in intervals] == [expected] * 2
