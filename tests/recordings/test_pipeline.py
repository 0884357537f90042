import threading
from itertools import count

import pytest

from classpulse.recordings.pipeline import prefetch_frames
from tests.rtsp import wait_until


def test_prefetch_preserves_order_and_reads_in_another_thread():
    items = list(prefetch_frames(((n, threading.current_thread()) for n in range(50)), 4))
    assert [number for number, _ in items] == [*range(50)]
    assert threading.current_thread() not in {thread for _, thread in items}


def test_prefetch_reads_at_most_depth_items_ahead():
    produced, threads = [], set(threading.enumerate())
    prefetched = prefetch_frames((produced.append(n) or n for n in count()), 4)
    assert next(prefetched) == 0
    wait_until(lambda: len(produced) == 5)
    prefetched.close()
    assert len(produced) == 5
    assert set(threading.enumerate()) <= threads


def test_prefetch_raises_an_error_after_the_preceding_items():
    prefetched = prefetch_frames((1 / n for n in (1, 0)), 4)
    assert next(prefetched) == 1
    with pytest.raises(ZeroDivisionError):
        next(prefetched)
