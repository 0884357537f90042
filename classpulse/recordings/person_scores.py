"""scores.npz: the box and scores of each counted student-second, from which `review` samples.

It has no track IDs, skeletons or pixels.
"""

import hashlib
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from classpulse.analytics.counting.recording import CountedSpan
from classpulse.models.adaptation import MAX_INPUT
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.messages import PredictionMessage
from classpulse.schemas.pipeline.skeleton import TrackedFrame

FORMAT_VERSION = 1
SPAN_DTYPE = np.dtype(
    [("start", "f8"), ("duration", "f4"), ("size", "i4", 2), ("rotation", "i2"), ("aspect", "f4")]
)
"""`rotation` and `aspect` transform a decoded frame into the one of `size` that boxes refer to."""


@dataclass(frozen=True)
class PersonScores:
    """One lesson's N student-seconds, in time order."""

    labels: np.ndarray
    """(behaviours + 1,) str, with `other` last."""
    file_offsets: np.ndarray
    """The start of each video file, in seconds of the untrimmed lesson."""
    spans: np.ndarray
    """The covered seconds, as SPAN_DTYPE records."""
    span_indices: np.ndarray
    boxes: np.ndarray
    """(N, 4) int16, x1 y1 x2 y2 in pixels."""
    counted: np.ndarray
    """(N,) int8: the index in `labels` of what was counted."""
    readable: np.ndarray
    """(N, behaviours) bool: whether the row is in the denominator of that `time_share`."""
    margins: np.ndarray
    """(N, behaviours) float16: the log odds against `other`, after any adaptation."""
    inputs: np.ndarray
    """(N, inputs) float16: see `build_adaptation_inputs`."""

    def compute_digest(self) -> str:
        """Hash what a sample depends on."""
        arrays = (self.spans, self.span_indices, self.boxes, self.counted, self.readable)
        digest = hashlib.sha256()
        for array in (*arrays, self.margins):
            digest.update(array.tobytes())
        return digest.hexdigest()

    def write(self, path: Path) -> None:
        np.savez_compressed(path, version=FORMAT_VERSION, **vars(self))

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with np.load(path) as file:
                if file["version"] != FORMAT_VERSION:
                    raise ClasspulseError(f"{path} was written by a later release.")
                return cls(**{field.name: file[field.name] for field in fields(cls)})
        except OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error:
            raise ClasspulseError(f"{path} is damaged: analyse it again with --force.") from None


@dataclass(frozen=True)
class _MessageScores:
    end: float
    geometry: tuple[tuple[int, int], int, float]
    tracks: np.ndarray
    values: np.ndarray
    """(N, behaviours + inputs) float16."""


class ScoreRecorder:
    """Collects a lesson's scores, and joins them with the final counts."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = list(labels)
        self._transforms: dict[int, tuple[int, float]] = {}
        self._messages: list[_MessageScores] = []

    def add_frame(self, frame: TrackedFrame) -> None:
        self._transforms[frame.scene] = frame.transform

    def add_message(self, message: PredictionMessage) -> None:
        """`message` must have `adaptation_inputs`, and follow its frames."""
        assert message.adaptation_inputs is not None
        span = message.span
        log_scores = np.log(np.fmax(message.scores, np.finfo(np.float32).tiny))  # NaN too
        margins = (log_scores[:, :-1] - log_scores[:, -1:]).clip(-MAX_INPUT, MAX_INPUT)
        values = np.column_stack([margins, message.adaptation_inputs]).astype(np.float16)
        geometry = (span.size, *self._transforms[span.scene])
        self._messages.append(_MessageScores(span.end, geometry, message.tracks, values))

    def build_scores(
        self, spans: Sequence[CountedSpan], offset: float, file_offsets: Sequence[float]
    ) -> PersonScores:
        """`offset` is the trimmed start, which `spans` include and the messages do not."""
        behaviors = self._labels[:-1]
        message_ends = np.maximum.accumulate([message.end + offset for message in self._messages])
        row_dtype = np.dtype(
            [("span", "i4"), ("box", "f4", 4), ("counted", "i1"), ("readable", "?", len(behaviors))]
        )
        span_records: list[tuple] = []
        row_batches, value_batches = [np.zeros(0, row_dtype)], []
        for span in spans:
            if not span.is_covered:
                continue
            message = self._messages[np.searchsorted(message_ends, (span.start + span.end) / 2)]
            students = [person for person in span.list_people() if person.behavior]
            records = [
                (
                    len(span_records),
                    person.box,
                    self._labels.index(str(person.behavior)),
                    [name not in person.unreadable for name in behaviors],
                )
                for person in students
            ]
            span_records.append((span.start, span.end - span.start, *message.geometry))
            if students:
                tracks = message.tracks.tolist()
                row_batches.append(np.array(records, row_dtype))
                value_batches.append(message.values[[tracks.index(p.track) for p in students]])
        rows = np.concatenate(row_batches)
        values = np.concatenate(value_batches or [np.zeros((0, len(behaviors)), np.float16)])
        return PersonScores(
            labels=np.array(self._labels),
            file_offsets=np.array(file_offsets, float),
            spans=np.array(span_records, SPAN_DTYPE),
            span_indices=rows["span"],
            boxes=rows["box"].round().astype(np.int16),
            counted=rows["counted"],
            readable=rows["readable"],
            margins=values[:, : len(behaviors)],
            inputs=values[:, len(behaviors) :],
        )
