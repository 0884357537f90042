"""Sends the window stream through the classifier deployment into the prediction stream."""

import logging
import time
from contextlib import suppress
from itertools import batched

from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from classpulse.actors.base import CALL_TIMEOUT_SECONDS, Actor, ActorReport
from classpulse.schemas.pipeline.histograms import LATENCY
from classpulse.schemas.settings import Settings
from classpulse.store import Store
from classpulse.store.streams import MAX_ENTRIES_PER_READ, FencedError, Shard

MESSAGES_PER_CALL = 16
"""Amortizes a Serve call, which costs as much as classifying half of one room's message."""


class RelayActor(Actor):
    retryable_errors = (*Actor.retryable_errors, RayServeException)

    def __init__(self, settings: Settings, classifier: DeploymentHandle) -> None:
        super().__init__()
        logging.getLogger("ray.serve").setLevel(logging.WARNING)
        self._streams = Store(settings).streams
        self._classifier = classifier
        self._shards: list[Shard] = []

    def assign_work(self, shards: list[Shard]) -> ActorReport:
        self._shards = shards
        return self._build_report()

    def run_step(self) -> bool:
        entries_by_shard = {}
        for shard in self._streams.filter_nonempty(self._shards):
            with suppress(FencedError):
                entries_by_shard[shard] = self._streams.read_entries(shard)
        windows = [entry.message for entries in entries_by_shard.values() for entry in entries]
        predictions = iter(self._classify_windows(windows))
        for shard, entries in entries_by_shard.items():
            results = [(entry, next(predictions)) for entry in entries]
            with suppress(FencedError):
                for entry, prediction in results:
                    if prediction is None:
                        self._streams.dead_letter_entry(shard, entry)
                classified = [(entry, prediction) for entry, prediction in results if prediction]
                if classified:
                    self._streams.forward_predictions(shard, classified)
        # After a partial read the loop sleeps, which lets a larger batch accumulate.
        return any(len(entries) == MAX_ENTRIES_PER_READ for entries in entries_by_shard.values())

    def _classify_windows(self, windows: list[bytes]) -> list[bytes | None]:
        """Return a packed prediction for each packed window, or None for an invalid window.

        All calls are sent before the first is awaited, so that Serve can batch them.
        """
        started_at = time.monotonic()
        calls = [
            self._classifier.classify.remote(list(chunk))
            for chunk in batched(windows, MESSAGES_PER_CALL, strict=False)
        ]
        predictions = []
        try:
            for call in calls:
                predictions += call.result(timeout_s=CALL_TIMEOUT_SECONDS)
        except BaseException:
            for call in calls:
                call.cancel()
            raise
        if windows:
            self._record_observation(LATENCY, "classify", time.monotonic() - started_at)
        return predictions
