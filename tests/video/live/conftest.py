from contextlib import ExitStack

import pytest

from tests.media import write_numbered_clip
from tests.video.live.consumer import StreamConsumer


@pytest.fixture
def start_consumer():
    with ExitStack() as stack:

        def start_source(*arguments, **options):
            consumer = StreamConsumer(*arguments, **options)
            stack.callback(consumer.source.stop)
            return consumer

        yield start_source


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_numbered_clip(tmp_path_factory.mktemp("clip") / "a.mp4", keyframe_interval=5)
