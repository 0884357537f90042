"""The classifier deployment, which batches window messages across rooms."""

import asyncio
import logging
import math
import time
from collections import Counter
from contextlib import suppress
from itertools import batched, chain

import numpy as np
from ray import serve
from redis import RedisError

from classpulse.schemas.pipeline.histograms import BATCH_SIZE, record_observation
from classpulse.schemas.pipeline.messages import (
    FEATURES,
    WINDOW_FRAMES,
    Origin,
    Span,
    WindowMessage,
)
from classpulse.schemas.settings import Settings
from classpulse.store import Store

MIN_MESSAGES_PER_THREAD = 8
"""A larger batch indicates a backlog, and is split across `CPU_THREAD_COUNT` threads."""
CPU_THREAD_COUNT = 2
TIMINGS_FLUSH_PERIOD_SECONDS = 2

_HEALTH_CHECK_MESSAGE = WindowMessage(
    span=Span(origin=Origin(camera="", room=""), seq=0, start=0, end=1, size=(1, 1)),
    tracks=np.zeros(1, np.int64),
    boxes=np.zeros((1, 4), np.float32),
    windows=np.zeros((1, WINDOW_FRAMES, FEATURES.start), np.float16),
)

logger = logging.getLogger(__name__)


class Classifier:
    def __init__(self, settings: Settings) -> None:
        # Imported here so that only the replica process loads torch.
        from classpulse.models import classifier

        self._model = classifier.Classifier(settings)
        self._thread_count = CPU_THREAD_COUNT if self._model.device.type == "cpu" else 1
        self._store = Store(settings)
        self._timings: Counter[str] = Counter()
        self._last_flush_time = 0.0

    def check_health(self) -> None:
        self._model.classify([_HEALTH_CHECK_MESSAGE])

    @serve.batch(max_batch_size=8, batch_wait_timeout_s=0.002)
    async def classify(self, calls: list[list[bytes]]) -> list[list[bytes | None]]:
        """Map each call's packed `WindowMessage`s to packed `PredictionMessage`s, in order.

        The result is None for a message that cannot be decoded or classified.
        """
        windows = list(chain.from_iterable(calls))
        chunk_size = max(MIN_MESSAGES_PER_THREAD, math.ceil(len(windows) / self._thread_count))
        chunk_predictions = await asyncio.gather(
            *(
                asyncio.to_thread(self._classify_chunk, chunk)
                for chunk in batched(windows, chunk_size, strict=False)
            )
        )
        record_observation(self._timings, BATCH_SIZE, "classify", len(windows))
        await self._flush_timings_if_due()
        predictions = chain.from_iterable(chunk_predictions)
        return [[next(predictions) for _ in call] for call in calls]

    def _classify_chunk(self, windows: tuple[bytes, ...]) -> list[bytes | None]:
        """If the chunk fails, retry its messages one by one to isolate the invalid ones."""
        try:
            messages = [WindowMessage.unpack(window) for window in windows]
            return [prediction.pack() for prediction in self._model.classify(messages)]
        except (ValueError, TypeError, LookupError, RuntimeError) as error:
            if len(windows) > 1:
                return [self._classify_chunk((window,))[0] for window in windows]
            self.check_health()  # Raises if the model or the GPU failed, rather than the message.
            # Log only the type: the error text may contain skeleton data.
            logger.warning("Dead-lettering a window message after %s", type(error).__name__)
            return [None]

    async def _flush_timings_if_due(self) -> None:
        if time.monotonic() - self._last_flush_time <= TIMINGS_FLUSH_PERIOD_SECONDS:
            return
        timings, self._timings = self._timings, Counter()
        self._last_flush_time = time.monotonic()
        with suppress(RedisError):
            await asyncio.to_thread(self._store.add_timings, timings)
