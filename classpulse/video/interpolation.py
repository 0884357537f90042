"""Interpolation of a file's repeated and missing timestamps."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from classpulse.schemas.errors import ClasspulseError
from classpulse.video.timestamps import MAX_FRAME_SECONDS, MAX_REORDER_FRAMES

MAX_BUFFERED_PACKETS = 3000
MAX_BUFFERED_BYTES = 64 << 20
_MAX_SPACING_RATIO = 4
"""A run whose frames would be spaced by more than this times the usual spacing ends in a pause."""
_SPACING_HISTORY = 9
_UNKNOWN_RATE = (
    "it has no timestamps and declares no frame rate: give the frames per second that were "
    "recorded, as --frame-rate or frame_rate"
)


class UnknownFrameRateError(ClasspulseError):
    """Neither the timestamps nor the headers give the time between frames."""


class RawPacket(NamedTuple):
    """A packet as the demuxer returns it."""

    timestamp: float | None
    is_keyframe: bool
    data: bytes
    duration: float = 0.0
    """Seconds according to the headers, or 0 if they declare none."""
    new_extradata: bytes | None = None


@dataclass(eq=False)
class _Run:
    """Nearby packets that share a timestamp. A packet without one joins the latest run."""

    timestamp: float | None
    last_index: int = 0
    packet_count: int = 0
    spacing: float | None = None
    next_time: float = 0.0
    next_timestamp: float | None = None
    """The smallest larger timestamp nearby."""


def interpolate_timestamps(packets: Iterable[RawPacket]) -> Iterator[tuple[float, RawPacket]]:
    """Yield each packet with a timestamp of its own. A unique timestamp is unchanged.

    The packets of a run are spread evenly up to the next timestamp. Without one, they are spaced
    like the preceding frames, or as the headers declare. Raises UnknownFrameRateError.
    """
    pending: deque[tuple[_Run, RawPacket]] = deque()
    recent_runs: list[_Run] = []
    spacings: deque[float] = deque(maxlen=_SPACING_HISTORY)
    byte_count = 0

    def take_packet() -> tuple[float, RawPacket]:
        nonlocal byte_count
        run, packet = pending.popleft()
        byte_count -= len(packet.data)
        if run.spacing is None:
            _resolve_run(run, spacings)
        spacing = run.spacing or packet.duration
        if not spacing and run.packet_count > 1:
            raise UnknownFrameRateError(_UNKNOWN_RATE)
        timestamp, run.next_time = run.next_time, run.next_time + spacing
        return timestamp, packet

    for index, packet in enumerate(packets):
        recent_runs = [run for run in recent_runs if index - run.last_index <= MAX_REORDER_FRAMES]
        run = _find_run(recent_runs, packet)
        run.last_index, run.packet_count = index, run.packet_count + 1
        pending.append((run, packet))
        byte_count += len(packet.data)
        while pending and (
            index - pending[0][0].last_index > MAX_REORDER_FRAMES
            or len(pending) > MAX_BUFFERED_PACKETS
            or byte_count > MAX_BUFFERED_BYTES
            or pending[0][0].spacing
        ):
            yield take_packet()
    while pending:
        yield take_packet()


def _find_run(recent_runs: list[_Run], packet: RawPacket) -> _Run:
    """Return the run of `packet`. A new one is added to `recent_runs`."""
    timestamp = packet.timestamp
    if recent_runs and timestamp in (None, recent_runs[-1].timestamp):
        return recent_runs[-1]
    latest = recent_runs[-1].timestamp if recent_runs else None
    if packet.is_keyframe and timestamp is not None and latest is not None and timestamp < latest:
        recent_runs.clear()  # the timestamps have restarted
    if matches := [run for run in recent_runs if run.timestamp == timestamp]:
        return matches[0]
    new_run = _Run(timestamp)
    for run in recent_runs:
        _offer_next_timestamp(run, timestamp)
        _offer_next_timestamp(new_run, run.timestamp)
    recent_runs.append(new_run)
    return new_run


def _offer_next_timestamp(run: _Run, candidate: float | None) -> None:
    if candidate is None or (run.timestamp is not None and candidate <= run.timestamp):
        return
    if run.next_timestamp is None or candidate < run.next_timestamp:
        run.next_timestamp = candidate


def _resolve_run(run: _Run, spacings: deque[float]) -> None:
    """Set the run's first time, and its spacing: 0 if the timestamps give none."""
    run.spacing = median(spacings) if spacings else 0.0
    if run.timestamp is None:  # the packets before the first timestamp are decoding references
        run.next_time = 0.0 if run.next_timestamp is None else run.next_timestamp - 1
        run.spacing = 0.0 if run.next_timestamp is None else 1 / run.packet_count
        return
    run.next_time = run.timestamp
    if run.next_timestamp is not None:
        spacing = (run.next_timestamp - run.timestamp) / run.packet_count
        if spacing <= MAX_FRAME_SECONDS:
            spacings.append(spacing)
            if not run.spacing or spacing <= _MAX_SPACING_RATIO * run.spacing:
                run.spacing = spacing
