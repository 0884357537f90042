"""Detects a frozen image: one frame that is repeated while the stream goes on.

Frames are compared in tiles of the small grayscale image. Equality is no test, since an encoder
refines a repeated frame and skips the unchanged blocks of a live one. There are two rules:

- Abrupt stop: several people were moving, and then nothing moves and there is no sensor noise.
- Long repeat: most frames are exact repeats, and no key frame brings new sensor noise.
"""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from classpulse.perception.view.visibility import CLOCK_MARGIN
from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.video.frames import Image

ABRUPT_STOP_SECONDS = 3.0
"""Confirms an abrupt stop. A sleeper is counted after 6 s, so this must stay below 5."""
LONG_REPEAT_SECONDS = 15.0
"""Confirms a long repeat. A photograph that is played for less is analysed."""
MIN_REPEAT_COUNT = 60
"""Frames in a long repeat: a camera that slows to 1 frame/s also spaces out its key frames."""
EMPTY_ROOM_FACTOR = 8
"""Multiplies both limits in an empty room, where only key frames need to differ."""

_TILE_SIDE = 8
# Mean absolute differences of a tile, in gray levels. In the benchmark videos people cause 4 to
# 190, and re-encoding a repeated frame up to 1, or 3 at a key frame.
_MOTION_LEVEL, _NOISE_LEVEL, _CHANGE_LEVEL = 8.0, 1.5, 0.25
_MIN_NOISY_TILE_FRACTION = 0.6  # of tiles above _CHANGE_LEVEL, if none is above _NOISE_LEVEL
_MAX_NOISY_FRAME_FRACTION = 0.4  # allows for key frames
_MIN_REPEATED_FRAME_FRACTION = 0.7
_ONSET_SECONDS = 2.0  # the motion that precedes an abrupt stop is measured over this time
_MIN_MOVING_FRAME_COUNT, _MIN_MOVING_FRAME_FRACTION = 2, 0.6
_MIN_MOVING_PERSON_COUNT = 3  # or everyone, if there are fewer
_MAX_CLOCK_TILE_FRACTION = 0.03
_MAX_GAP_SECONDS = 5.0  # a longer gap between frames is an outage, not a repeat


class _Comparison(NamedTuple):
    t: float
    motion_mask: np.ndarray
    is_noisy: bool


class FreezeDetector:
    """Compares the consecutive frames of one camera."""

    def __init__(self) -> None:
        self.person_boxes: np.ndarray = np.zeros((0, 4), np.float32)
        """(N, 4) in fractions of the frame: the people at the latest key frame."""
        self.suspected_since: float | None = None
        """The start of the run of frames that may yet be confirmed as frozen, or that was."""
        self._previous: Image | None = None
        self._previous_time = self._last_motion_time = self._repeat_start = -math.inf
        self._history: deque[_Comparison] = deque()
        self._onset_mask: np.ndarray | None = None
        self._frame_count = self._repeat_count = 0
        self._is_frozen = False

    def observe_frame(self, t: float, grayscale: Image) -> bool:
        """Return whether the image is frozen at time `t`."""
        previous, gap = self._previous, t - self._previous_time
        self._previous, self._previous_time = grayscale, t
        if previous is None:
            self._restart_repeat(t)
            return False
        differences = _compute_tile_differences(previous, grayscale)
        is_noisy = bool(
            differences.max() > _NOISE_LEVEL
            or (differences > _CHANGE_LEVEL).mean() > _MIN_NOISY_TILE_FRACTION
        )
        self._history.append(_Comparison(t, differences > _MOTION_LEVEL, is_noisy))
        while t - self._history[0].t >= ABRUPT_STOP_SECONDS - 1e-3:
            self._history.popleft()
        if self._history[-1].motion_mask.any():
            self._last_motion_time, self._onset_mask, self._is_frozen = t, None, False
        elif len(self._history) > 1 and self._history[-2].t == self._last_motion_time:
            self._onset_mask = self._find_steady_motion()
        self._frame_count += 1
        self._repeat_count += not differences.any()
        if is_noisy or gap > _MAX_GAP_SECONDS:
            self._restart_repeat(t)
        self._update_state(t)
        return self._is_frozen

    def _restart_repeat(self, t: float) -> None:
        self._repeat_start, self._frame_count, self._repeat_count = t, 0, 0

    def _update_state(self, t: float) -> None:
        if t - self._last_motion_time >= ABRUPT_STOP_SECONDS - 1e-3:
            noisy_count = sum(item.is_noisy for item in self._history)
            if noisy_count > _MAX_NOISY_FRAME_FRACTION * len(self._history):
                self._onset_mask, self._is_frozen = None, False
            elif self._is_abrupt_stop() or self._is_long_repeat(t):
                self._is_frozen = True
        if self._is_abrupt_stop():
            self.suspected_since = self._last_motion_time
        else:
            self.suspected_since = self._repeat_start

    def _find_steady_motion(self) -> np.ndarray | None:
        """Return the tiles that moved just before this frame, if most frames had motion."""
        start = self._last_motion_time - _ONSET_SECONDS
        masks = np.array([item.motion_mask for item in self._history if item.t > start][:-1])
        min_count = max(_MIN_MOVING_FRAME_COUNT, _MIN_MOVING_FRAME_FRACTION * len(masks))
        return masks.any(axis=0) if masks.any(axis=(1, 2)).sum() >= min_count else None

    def _is_abrupt_stop(self) -> bool:
        if self._onset_mask is None or not len(self.person_boxes):
            return False
        moved_count = _count_moved_people(self._onset_mask, self.person_boxes)
        return moved_count >= min(_MIN_MOVING_PERSON_COUNT, len(self.person_boxes))

    def _is_long_repeat(self, t: float) -> bool:
        factor = 1 if len(self.person_boxes) else EMPTY_ROOM_FACTOR
        return (
            t - self._repeat_start > factor * LONG_REPEAT_SECONDS
            and self._frame_count >= factor * MIN_REPEAT_COUNT
            and self._repeat_count >= _MIN_REPEATED_FRAME_FRACTION * self._frame_count
        )


def _compute_tile_differences(previous: Image, current: Image) -> np.ndarray:
    """Return each tile's mean absolute difference, without changes that may be a clock's."""
    differences = cv2.absdiff(previous, current).astype(np.float32)
    scale = 1 / _TILE_SIDE
    tiles = cv2.resize(differences, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    margin = round(CLOCK_MARGIN * len(tiles))
    margin_rows = np.r_[:margin, -margin:0]
    if (tiles[margin_rows] > _MOTION_LEVEL).sum() <= _MAX_CLOCK_TILE_FRACTION * tiles.size:
        return np.asarray(np.pad(tiles[margin:-margin], ((margin, margin), (0, 0))))
    return np.asarray(tiles)


def _count_moved_people(motion_mask: np.ndarray, person_boxes: Floats) -> int:
    tile_boxes = (person_boxes * np.tile(motion_mask.shape[::-1], 2)).astype(int)
    return sum(bool(motion_mask[y1 : y2 + 1, x1 : x2 + 1].any()) for x1, y1, x2, y2 in tile_boxes)
