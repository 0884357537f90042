"""Buffers one camera's tracked frames, and emits one message of windows per second."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from classpulse.perception.tracking.seats import SeatRegistry
from classpulse.perception.windows.rows import build_window_rows
from classpulse.schemas.pipeline.messages import (
    WINDOW_FPS,
    WINDOW_FRAMES,
    Origin,
    Span,
    WindowMessage,
)
from classpulse.schemas.pipeline.skeleton import LOOPED_FILE, Floats, TrackedFrame

MAX_GAP_SECONDS = 1.5
"""A frame covers the time until the next frame, unless the gap between them is longer than this."""
MIN_OBSERVED_FRACTION = 0.5
"""A track is in a message if it is in this fraction of the span's frames. A shorter track is
usually a duplicate box on a student, and would be counted for the entire second."""

_STEP_SECONDS = 1 / WINDOW_FPS
_STEP_OFFSETS = np.arange(1 - WINDOW_FRAMES, 1) * _STEP_SECONDS  # relative to the newest frame
_TOLERANCE_SECONDS = 1e-3


@dataclass(frozen=True)
class _BufferedFrame:
    frame: TrackedFrame
    rows: Floats
    """(N, columns), one window row per track of `frame`."""


class SkeletonBuffer:
    """The last few seconds of one camera's tracks. A missed detection is a row of zeros."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self._entries: deque[_BufferedFrame] = deque()
        self._seats = SeatRegistry()
        self._sequence_number = 0
        self._emitted_until = -math.inf
        self._frame_interval = _STEP_SECONDS

    def push_frame(self, frame: TrackedFrame) -> list[WindowMessage]:
        """Add `frame`, and return the messages that it completes. An older frame is ignored."""
        previous = self._entries[-1].frame if self._entries else None
        if previous is not None and frame.t <= previous.t:
            return []
        is_new_scene = previous is not None and frame.scene != previous.scene
        if previous is None or frame.t - previous.t > MAX_GAP_SECONDS:
            messages = self.flush_remaining()
            self._emitted_until = max(self._emitted_until, frame.t)
        else:
            self._frame_interval = frame.t - previous.t
            end_time = frame.t if is_new_scene else math.floor(frame.t + _TOLERANCE_SECONDS)
            messages = self._emit_messages(end_time)
        if is_new_scene:
            self._entries.clear()
            self._seats = SeatRegistry()
        rise = self._seats.update_seats(frame.t, frame.tracks, frame.boxes, frame.keypoints)
        self._entries.append(_BufferedFrame(frame, build_window_rows(frame, rise)))
        while self._entries[0].frame.t < frame.t + _STEP_OFFSETS[0] - MAX_GAP_SECONDS:
            self._entries.popleft()
        return messages

    def flush_completed_second(self) -> list[WindowMessage]:
        """Emit the current second without waiting, if the next frame is expected after its end."""
        next_frame_time = self._entries[-1].frame.t + min(self._frame_interval, _STEP_SECONDS)
        return self._emit_messages(math.floor(next_frame_time + _TOLERANCE_SECONDS))

    def flush_remaining(self) -> list[WindowMessage]:
        """Emit everything up to the end of the newest frame: the source has ended or stalled."""
        if not self._entries:
            return []
        return self._emit_messages(round(self._entries[-1].frame.t + self._frame_interval, 6))

    def stream_messages(self, frames: Iterable[TrackedFrame]) -> Iterator[WindowMessage]:
        """Yield all messages of a finite source."""
        for frame in frames:
            yield from self.push_frame(frame)
        yield from self.flush_remaining()

    def _emit_messages(self, end_time: float) -> list[WindowMessage]:
        """Cover the time up to `end_time` with messages, split at whole seconds."""
        messages = []
        while end_time - self._emitted_until > _TOLERANCE_SECONDS:
            span_end = min(end_time, math.floor(self._emitted_until) + 1)
            messages.append(self._build_message(self._emitted_until, span_end))
            self._emitted_until = span_end
            self._sequence_number += 1
        return messages

    def _build_message(self, start: float, end: float) -> WindowMessage:
        frames = [entry.frame for entry in self._entries]
        times = np.array([frame.t for frame in frames])
        first_index = int(np.searchsorted(times, start - _TOLERANCE_SECONDS))
        span_frames, newest = frames[min(first_index, len(frames) - 1) :], frames[-1]
        latest_boxes = {
            track_id: box
            for frame in span_frames
            for track_id, box in zip(frame.tracks.tolist(), frame.boxes, strict=True)
        }
        observed_ids = np.concatenate([frame.tracks for frame in span_frames], dtype=np.int64)
        track_ids, frame_counts = np.unique(observed_ids, return_counts=True)
        track_ids = track_ids[frame_counts >= MIN_OBSERVED_FRACTION * len(span_frames)]
        boxes = np.array([latest_boxes[track_id] for track_id in track_ids.tolist()], np.float32)
        flags = {flag for frame in span_frames for flag in frame.flags}
        if self.origin.is_looped_file:
            flags.add(LOOPED_FILE)
        span = Span(
            origin=self.origin,
            seq=self._sequence_number,
            start=start,
            end=end,
            size=newest.size,
            scene=newest.scene,
            received=newest.received,
            flags=sorted(flags),
        )
        return WindowMessage(
            span=span,
            tracks=track_ids,
            boxes=boxes.reshape(-1, 4),
            windows=self._resample_windows(track_ids, times),
            feature_kind=newest.feature_kind,
        )

    def _resample_windows(self, track_ids: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Return (N, WINDOW_FRAMES, columns) float16; each step takes the frame that covers it.

        `track_ids` is (N,) and sorted. `times` holds the time of each buffered frame.
        """
        step_times = times[-1] + _STEP_OFFSETS
        entry_indices = np.searchsorted(times, step_times + _STEP_SECONDS / 2) - 1
        column_count = self._entries[-1].rows.shape[1]
        windows = np.zeros((len(track_ids), WINDOW_FRAMES, column_count), np.float16)
        for step, index in enumerate(entry_indices.tolist()):
            if index >= 0 and step_times[step] - times[index] < MAX_GAP_SECONDS:
                entry = self._entries[index]
                is_included = np.isin(entry.frame.tracks, track_ids)
                if not is_included.any():  # an unusable image may have no feature columns
                    continue
                window_indices = np.searchsorted(track_ids, entry.frame.tracks[is_included])
                windows[window_indices, step] = entry.rows[is_included]
        return windows
