"""The thresholds of the tracker and the seat registry. benchmarks/tracking.py scores the IDs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackerConfig:
    """IoU thresholds apply to upper-body boxes."""

    lost_track_seconds: float = 2.0
    """How long ByteTrack extrapolates an undetected track. Raising it bridges longer occlusions of
    moving people, with more ID switches."""
    track_memory_seconds: float = 30.0
    """How long the position of a lost track is kept. Raising it recovers IDs after longer
    occlusions, but gives more of them to the next person in that seat."""
    stationary_seconds: float = 2.0
    """A track that stays at one position for this long is stationary, and is matched by position.
    Raising it leaves more tracks to ByteTrack."""
    max_stationary_shift: float = 0.5
    """A track leaves its position when its left, top and right edges have all moved by more than
    this many box widths. Raising it keeps more tracks stationary."""
    min_continuation_iou: float = 0.6
    """IoU with a stationary track of the previous frame at which a detection continues that track.
    Raising it leaves more detections to ByteTrack."""
    min_recovery_iou: float = 0.35
    """IoU with a lost stationary track at which an unmatched detection takes its ID. Raising it
    creates more new IDs."""
    max_recovery_neighbor_iou: float = 0.3
    """A detection that ByteTrack rejected recovers no ID if it overlaps a tracked person by more,
    as it is probably a part of that person. Raising it admits more duplicates."""
    confirmation_seconds: float = 2.0
    """A track is permanently confirmed once its high-confidence frames exceed its low-confidence
    frames by this duration. Until then it is hidden while the low-confidence frames lead by as
    much, so that one high score does not make a bag a student. Raising it delays both."""


@dataclass(frozen=True)
class SeatConfig:
    """Distances are in shoulder widths, between shoulder midpoints."""

    settle_seconds: float = 4.0
    """A person who stays still for this long, head up, sets the seated level. It is also how long
    a lost track's seat can be inherited."""
    seat_memory_seconds: float = 600.0
    """A seat whose level has not been updated for this long is dropped."""
    max_seat_count: int = 400
    max_still_shift: float = 0.35
    """A larger shift along either axis restarts `settle_seconds`."""
    min_head_height: float = 0.3
    """With the eyes and ears less high above the shoulders, the head is down on the desk."""
    position_smoothing: float = 0.1
    """The weight of the latest frame in the moving average of a still person's position."""
    max_seat_offset: float = 1.2
    """At this horizontal distance a person has left the seat, and their rise is 0."""
    max_posture_rise: float = 0.7
    """A lower rise is a student who sits up straight: the seated level follows them."""
    max_rise: float = 3
    """Rises are clipped to this value."""
    max_inherit_offset: float = 0.6
    max_inherit_rise: float = 2.5
    max_inherit_drop: float = 0.5
    """A new track inherits a seat only if it is less far beside, above and below it than these."""
