"""Perception, buffering and classification, chained in one process."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TYPE_CHECKING

from classpulse.perception.windows.buffer import SkeletonBuffer
from classpulse.schemas.pipeline.messages import Origin, PredictionMessage
from classpulse.schemas.pipeline.skeleton import TrackedFrame
from classpulse.video.frames import Frame

if TYPE_CHECKING:
    from classpulse.models.classifier import Classifier
    from classpulse.perception.stage import Perception

_PREFETCH_BATCHES = 2


def verdicts(
    frames: Iterable[Frame],
    perception: Perception,
    classifier: Classifier,
    origin: Origin,
    on_tracked: Callable[[TrackedFrame], None] = lambda frame: None,
) -> Generator[PredictionMessage]:
    """Yield one prediction message per covered second of `frames`, which come from one source.

    `perception` and `classifier` keep no state of the source, and can be reused afterwards.
    """
    with (
        closing(prefetch_frames(frames, _PREFETCH_BATCHES * perception.batch_size)) as prefetched,
        closing(perception.track_frames(prefetched)) as tracked_frames,
    ):
        buffer = SkeletonBuffer(origin)
        for frame in tracked_frames:
            on_tracked(frame)
            if messages := buffer.push_frame(frame):
                yield from classifier.classify(messages)
        yield from classifier.classify(buffer.flush_remaining())


def prefetch_frames(frames: Iterable[Frame], depth: int) -> Generator[Frame]:
    """Yield `frames`, which a background thread reads at most `depth` frames ahead."""
    source = iter(frames)
    executor = ThreadPoolExecutor(1, "decoder")
    try:
        futures = deque(executor.submit(next, source, None) for _ in range(depth))
        while (frame := futures.popleft().result()) is not None:
            futures.append(executor.submit(next, source, None))
            yield frame
    finally:
        executor.shutdown(cancel_futures=True)
