"""Mapping of a source's unreliable timestamps to event time.

Timestamps are presentation times in seconds, passed in decoding order. None is a missing one.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

MAX_LEAD_SECONDS = 2.0
"""How far a live packet's event time may be ahead of the clock at its arrival."""
MAX_LAG_SECONDS = 3.0
"""How far a live packet's event time may be behind the clock at its arrival."""

MAX_PAUSE_SECONDS = 1800.0
"""A longer forward jump in a file is treated as a clock change, not as a recording pause."""
MAX_FRAME_SECONDS = 60.0
"""The longest duration of one frame."""
LOOKAHEAD_PACKETS = 24
"""Number of later timestamps that distinguish a pause from an outlier."""
REORDER_MARGIN_FRAMES = 8
"""How many frame durations B-frame reordering can shift a timestamp by."""
MAX_REORDER_FRAMES = 16
"""The most frames that H.264 and H.265 may decode ahead of an earlier one."""

_DEFAULT_FRAME_SECONDS = 0.04
_MAX_CONTINUOUS_STEP_SECONDS = 1.0
_REORDER_DEPTH = 6  # common encoders emit fewer frames than this ahead of an earlier frame


class LiveTimeline:
    """Event time of one connection: the camera's frame spacing, anchored to the local clock."""

    def __init__(self) -> None:
        self._offset = math.inf
        self._previous_timestamp = -math.inf
        self._was_repeated = False
        self._lead = 0.0
        """The latest event time minus its arrival time."""

    def map_timestamp(self, timestamp: float | None, is_keyframe: bool, now: float) -> float:
        """Return the event time of a packet that arrived at `now`."""
        if timestamp is None:
            return now + self._lead
        is_repeated = timestamp == self._previous_timestamp
        # The timestamp that ends a run of repeats advances by the whole run.
        is_coarse, self._was_repeated = is_repeated or self._was_repeated, is_repeated
        has_restarted = is_keyframe and timestamp < self._previous_timestamp
        drift = timestamp + self._offset - now
        if is_coarse or has_restarted or not -MAX_LAG_SECONDS <= drift <= MAX_LEAD_SECONDS:
            self._offset, drift = now - timestamp, 0
        self._previous_timestamp, self._lead = timestamp, drift
        return timestamp + self._offset


class FileTimeline:
    """Event time of a file, from its first frame. Keeps pauses; removes restarts and outliers."""

    def __init__(self, start_time: float | None) -> None:
        self.frame_duration = _DEFAULT_FRAME_SECONDS
        """Median seconds between frames near the last mapped packet."""
        self.discontinuity_count = 0
        self._start_time = start_time
        self._offset = self._previous_offset = 0.0
        self._recent_timestamps: list[float] = []
        self._largest_times: list[float] = []
        """The `_REORDER_DEPTH` largest event times so far, in ascending order."""

    def map_timestamp(
        self,
        timestamp: float,
        is_keyframe: bool,
        duration: float,
        next_timestamps: Sequence[float],
    ) -> float:
        """Return the event time of the next packet.

        `next_timestamps` has LOOKAHEAD_PACKETS items, or fewer at the end of the file. `duration`
        is the packet's declared duration, used only if the timestamps give no estimate.
        """
        self._update_frame_duration(timestamp, duration, next_timestamps)
        if self._largest_times:
            self._update_offset(timestamp, is_keyframe, next_timestamps)
            t = timestamp + self._offset
        else:
            # A trimmed file begins with frames from before its start time, as decoding references.
            start_time = timestamp if self._start_time is None else self._start_time
            is_start_plausible = 0 <= start_time - timestamp <= MAX_FRAME_SECONDS
            self._offset = self._previous_offset = -start_time if is_start_plausible else -timestamp
            t = timestamp + self._offset
        self._largest_times = sorted([*self._largest_times, t])[-_REORDER_DEPTH:]
        return t

    def _update_offset(
        self, timestamp: float, is_keyframe: bool, next_timestamps: Sequence[float]
    ) -> None:
        """Change the offset if `timestamp` starts or ends a discontinuity."""
        latest_time = self._largest_times[-1]
        t = timestamp + self._offset
        step = t - latest_time
        if 0 < step <= _MAX_CONTINUOUS_STEP_SECONDS:
            return
        if step < 0 and not is_keyframe and self._is_reordered(t):
            return
        step_with_previous_offset = timestamp + self._previous_offset - latest_time
        tolerance = min(abs(step), _MAX_CONTINUOUS_STEP_SECONDS + self.frame_duration)
        if abs(step_with_previous_offset) < tolerance:
            self._offset = self._previous_offset  # a run of outliers has ended
        elif step <= 0 or not self._is_pause(step, timestamp, next_timestamps):
            self._previous_offset = self._offset
            self._offset = latest_time + self.frame_duration - timestamp
            self.discontinuity_count += 1

    def _is_reordered(self, t: float) -> bool:
        margin = _MAX_CONTINUOUS_STEP_SECONDS if len(self._largest_times) < _REORDER_DEPTH else 0
        return t > self._largest_times[0] - margin and t not in self._largest_times

    def _is_pause(self, step: float, timestamp: float, next_timestamps: Sequence[float]) -> bool:
        """Return whether the file continues from `timestamp` after a forward `step`."""
        is_near_end = len(next_timestamps) < LOOKAHEAD_PACKETS
        max_final_step = max(MAX_FRAME_SECONDS, REORDER_MARGIN_FRAMES * self.frame_duration)
        if is_near_end and step <= max_final_step:
            return True
        # A long step after the first packet means that the first timestamp was an outlier.
        max_step = MAX_PAUSE_SECONDS if len(self._largest_times) > 1 else MAX_FRAME_SECONDS
        return step <= max_step and bool(next_timestamps) and next_timestamps[-1] > timestamp

    def _update_frame_duration(
        self, timestamp: float, duration: float, next_timestamps: Sequence[float]
    ) -> None:
        self._recent_timestamps = [*self._recent_timestamps[-LOOKAHEAD_PACKETS:], timestamp]
        timestamps = sorted({*self._recent_timestamps, *next_timestamps})
        steps = [later - earlier for earlier, later in pairwise(timestamps)]
        if steps := [step for step in steps if step <= MAX_FRAME_SECONDS]:
            self.frame_duration = median(steps)
        elif duration:
            self.frame_duration = min(duration, MAX_FRAME_SECONDS)
