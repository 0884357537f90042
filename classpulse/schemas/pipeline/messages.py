"""The messages on the two streams, and their msgpack encoding.

Each camera sends one message per second of event time, also when its room is empty.
"""

import math
from typing import Annotated, Any, NamedTuple, Self

import msgpack
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from classpulse.schemas.pipeline.adaptation import Adaptation
from classpulse.schemas.pipeline.skeleton import FeatureKind
from classpulse.schemas.pipeline.views import View

WIRE_VERSION = 1
_ARRAY_EXTENSION_CODE = 1

WINDOW_FRAMES = 16
WINDOW_FPS = 5  # windows are resampled to this rate, independent of analysis_fps

# Columns of one frame of a window.
KEYPOINTS = slice(0, 51)  # 17 x (x, y, confidence); x and y as fractions of the frame's box
BOX = slice(51, 55)  # x1, y1, x2, y2 in frame heights
OBSERVED = 55  # 1 where the track was observed; the rest of the row is 0 otherwise
RISE = 56  # shoulder height above the seat's seated level, in shoulder widths; 0 if unknown
FEATURES = slice(57, None)  # the features that WindowMessage.feature_kind names
HAND_JOINT_COLUMNS = 2 * 21 * 3  # 2 hands x 21 joints x (x, y, confidence)

Seconds = Annotated[float, Field(allow_inf_nan=False)]


class FeatureFormat(NamedTuple):
    """The content of a window's `FEATURES` columns."""

    kind: FeatureKind
    column_count: int


def select_latest_rows(windows: Any) -> Any:
    """Return (N, columns): the last observed frame of `windows`, an array or a tensor."""
    observed = windows[..., OBSERVED] > 0
    return windows[range(len(windows)), observed.cumsum(1).argmax(1)]


class UndecodableError(ValueError):
    """The bytes are not a message that this release can read."""


class Origin(BaseModel):
    """The camera that sends the messages."""

    camera: str
    room: str
    epoch: int = 0
    """Lease epoch. Sequence numbers, scenes and track ids are valid within one epoch only."""
    view: View = View()
    teacher: bool = False
    """Whether the teacher's behaviour is classified."""
    is_looped_file: bool = Field(default=False, exclude=True)
    """Whether the camera replays a file. Not serialized: its spans carry the flag `looped_file`."""
    adaptation: Adaptation | None = None
    """Sent whole (about 1 KB), so that the classifier keeps no state per camera."""


class Span(BaseModel):
    """A time range of one camera that was analysed without a gap, within one whole second."""

    origin: Origin
    seq: int
    """Sequence number within the epoch, from 0."""
    start: Seconds
    end: Seconds
    size: tuple[int, int]
    scene: int = 0
    flags: list[str] = []
    received: float | None = None
    """Unix time at which the newest frame reached the service."""

    def get_start_after(self, counted_end: float) -> float:
        """Return the start of the part that lies after `counted_end` and in the last second."""
        return max(self.start, math.ceil(self.end) - 1, counted_end)


class _Message(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    span: Span
    tracks: np.ndarray
    """(N,) int64 ids of the tracks present in the span."""
    boxes: np.ndarray
    """(N, 4) float32, each track's latest box as x1, y1, x2, y2 in source pixels."""

    @model_validator(mode="after")
    def _check_box_shape(self) -> Self:
        if self.tracks.ndim != 1 or self.boxes.shape != (len(self.tracks), 4):
            raise ValueError("tracks and boxes do not match")
        return self

    def pack(self) -> bytes:
        return bytes(msgpack.packb({"v": WIRE_VERSION, **self.model_dump()}, default=_pack_array))

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        try:
            fields = msgpack.unpackb(data, ext_hook=_unpack_array)
            if fields["v"] != WIRE_VERSION:
                raise ValueError(f"wire version {fields['v']!r}, expected {WIRE_VERSION}")
            return cls.model_validate(cls._migrate_fields(fields))
        except (ValueError, TypeError, LookupError) as error:
            raise UndecodableError(f"not a {cls.__name__}: {error}") from error

    @classmethod
    def _migrate_fields(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Upgrade the decoded fields of a message that an earlier release packed."""
        return fields


class WindowMessage(_Message):
    windows: np.ndarray
    """(N, T, columns) float16, oldest frame first, ending with the span."""
    feature_kind: FeatureKind = "none"

    @model_validator(mode="after")
    def _check_window_shape(self) -> Self:
        shape = self.windows.shape
        if len(shape) != 3 or shape[0] != len(self.tracks) or shape[2] < FEATURES.start:
            raise ValueError("tracks and windows do not match")
        kind, column_count = self.feature_format
        is_consistent = {
            "none": column_count == 0,
            "appearance_scores": column_count > 0,
            "hand_joints": column_count == HAND_JOINT_COLUMNS,
        }
        if not is_consistent[kind]:
            raise ValueError(
                f"feature_kind is {kind}, but there are {column_count} feature columns"
            )
        return self

    @property
    def feature_format(self) -> FeatureFormat:
        return FeatureFormat(self.feature_kind, self.windows.shape[2] - FEATURES.start)

    @classmethod
    def _migrate_fields(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Add `feature_kind`, which 0.2.0 and earlier implied by the number of columns."""
        if "feature_kind" in fields:
            return fields
        column_count = np.shape(fields["windows"])[2] - FEATURES.start
        kinds = {0: "none", HAND_JOINT_COLUMNS: "hand_joints"}
        return fields | {"feature_kind": kinds.get(column_count, "appearance_scores")}


class CompanionScores(BaseModel, arbitrary_types_allowed=True):
    """The output of one companion recogniser."""

    labels: list[str]
    scores: np.ndarray
    """(N, labels) float32; NaN for the tracks that it did not score."""

    def get_top_labels(self) -> np.ndarray:
        """Return (N,): each track's highest-scoring label, or an empty string if unscored."""
        best = np.take(self.labels, np.nan_to_num(self.scores).argmax(axis=1))
        return np.where(np.isnan(self.scores).all(axis=1), "", best)


class PredictionMessage(_Message):
    labels: list[str]
    """The model's classes, `other` among them."""
    scores: np.ndarray
    """(N, labels) float32. A row sums to 1 and its largest entry is the prediction.

    NaN marks a behaviour that is unreadable on that person, such as a phone that is too small.
    """
    companions: dict[str, CompanionScores] = {}
    adaptation_inputs: np.ndarray | None = Field(default=None, exclude=True)
    """(N, inputs): see `models.adaptation`. `analyze` stores them, and `pack` omits them."""

    @model_validator(mode="after")
    def _check_score_shapes(self) -> Self:
        outputs: list[PredictionMessage | CompanionScores] = [self, *self.companions.values()]
        if any(output.scores.shape != (len(self.tracks), len(output.labels)) for output in outputs):
            raise ValueError("tracks, labels and scores do not match")
        return self

    def get_behaviors(self) -> list[str]:
        """Return the predicted label of each track."""
        return [self.labels[index] for index in np.nan_to_num(self.scores).argmax(axis=1)]


def _pack_array(array: np.ndarray) -> msgpack.ExtType:
    return msgpack.ExtType(
        _ARRAY_EXTENSION_CODE, msgpack.packb((array.dtype.str, array.shape, array.tobytes()))
    )


def _unpack_array(_code: int, data: bytes) -> Any:
    dtype, shape, raw = msgpack.unpackb(data)
    return np.frombuffer(raw, dtype).reshape(shape)
