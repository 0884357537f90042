"""Detects scene cuts, camera motion and resolution changes on a thumbnail of each frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from classpulse.schemas.pipeline.skeleton import CAMERA_MOVING, SCENE_CUT, Floats
from classpulse.video.frames import Frame, Image

THUMBNAIL_SIZE = (128, 72)
"""Width and height."""
GRAYSCALE_SIZE = (4 * THUMBNAIL_SIZE[0], 4 * THUMBNAIL_SIZE[1])
_TILE_SIDE = 8
_MIN_TILE_STD = 4
"""A tile is textured if the standard deviation of its gray levels is higher."""
_MIN_TEXTURED_FRACTION = 0.25
"""A frame with fewer textured tiles, such as a dark one, is no evidence of a change."""
_MIN_TILE_CORRELATION = 0.6
_MIN_SIMILARITY = 0.3
"""A lower similarity to the reference starts a new scene. Raising it detects smaller changes."""
_REFERENCE_SECONDS = 3.0
"""The maximum age of the reference thumbnail. Raising it detects slower pans."""
_MIN_CUT_INTERVAL_SECONDS = 1
"""An abrupt change that follows another change sooner is camera motion, not a cut."""


@dataclass(frozen=True)
class SceneObservation:
    is_new_scene: bool
    flags: frozenset[str]
    """SCENE_CUT, CAMERA_MOVING or neither."""
    grayscale: Image
    """(288, 512) uint8."""
    thumbnail: Floats
    """(72, 128) gray levels."""


class SceneCutDetector:
    """Compares each frame of one camera with the previous frame and with an older reference."""

    def __init__(self) -> None:
        self._frame_size: tuple[int, int] | None = None
        self._previous = self._reference = np.zeros(THUMBNAIL_SIZE[::-1], np.float32)
        self._reference_time = self._last_change_time = -np.inf

    def observe_frame(self, frame: Frame, grayscale: Image | None = None) -> SceneObservation:
        """`grayscale` is `frame` at GRAYSCALE_SIZE, if the caller has it."""
        t = frame.t
        grayscale = frame.to_grayscale(GRAYSCALE_SIZE) if grayscale is None else grayscale
        resized = cv2.resize(grayscale, THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
        thumbnail = resized.astype(np.float32)
        flags: set[str] = set()
        if (
            self._frame_size is not None
            and _compute_similarity(self._reference, thumbnail) < _MIN_SIMILARITY
        ):
            is_abrupt = _compute_similarity(self._previous, thumbnail) < _MIN_SIMILARITY / 2
            is_isolated = t - self._last_change_time > _MIN_CUT_INTERVAL_SECONDS
            flags = {SCENE_CUT if is_abrupt and is_isolated else CAMERA_MOVING}
            self._last_change_time = t
        is_new_scene = bool(flags) or frame.size != self._frame_size
        if is_new_scene or t - self._reference_time > _REFERENCE_SECONDS:
            self._reference, self._reference_time = thumbnail, t
        self._frame_size, self._previous = frame.size, thumbnail
        return SceneObservation(is_new_scene, frozenset(flags), grayscale, thumbnail)


def _compute_similarity(before: Floats, after: Floats) -> float:
    """Return the fraction of textured tiles that correlate, which is invariant to lighting."""
    tile_columns = THUMBNAIL_SIZE[0] // _TILE_SIDE
    tiles = np.stack([before, after]).reshape(2, -1, _TILE_SIDE, tile_columns, _TILE_SIDE)
    tiles = tiles - tiles.mean(axis=(2, 4), keepdims=True)
    deviations = tiles.std(axis=(2, 4))
    is_textured = deviations.min(axis=0) > _MIN_TILE_STD
    if is_textured.sum() < _MIN_TEXTURED_FRACTION * is_textured.size:
        return 1.0
    covariances = (tiles[0] * tiles[1]).mean(axis=(1, 3))
    correlations = covariances / np.maximum(deviations.prod(axis=0), 1e-3)
    return float((correlations[is_textured] > _MIN_TILE_CORRELATION).mean())
