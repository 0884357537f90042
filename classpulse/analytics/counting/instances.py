"""Smooths per-second predictions into instances, vectorised over persons and behaviours.

A segment starts when a behaviour is predicted. It is confirmed as an instance once the behaviour
has been predicted for its minimum duration with enough evidence. It ends after too long a gap of
other predictions, or of unreadable scores. Shapes use P for persons and B for behaviours.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from classpulse.analytics.counting.observations import PersonScores
from classpulse.perception.tracking.person_table import PersonTable
from classpulse.schemas.behaviors import RAISING_HAND, SLEEPING, STANDING, USING_PHONE
from classpulse.schemas.settings.counting import CountingOptions


class Instance(NamedTuple):
    person_id: int
    behavior: str
    start: float
    end: float
    seconds: float | None = None
    """The counted time, without gaps out of view. Only a recording's instances have it."""


class SmoothingRule(NamedTuple):
    min_seconds: float
    """Duration for which the behaviour must be predicted."""
    max_gap_seconds: float
    """Longest run of other predictions that is bridged."""
    max_unreadable_seconds: float
    """Longest run without a readable score that is bridged."""


RULES = {
    RAISING_HAND: SmoothingRule(min_seconds=1, max_gap_seconds=1, max_unreadable_seconds=6),
    STANDING: SmoothingRule(min_seconds=2, max_gap_seconds=3, max_unreadable_seconds=15),
    USING_PHONE: SmoothingRule(min_seconds=4, max_gap_seconds=4, max_unreadable_seconds=20),
    SLEEPING: SmoothingRule(min_seconds=6, max_gap_seconds=5, max_unreadable_seconds=25),
}
DEFAULT_RULE = SmoothingRule(min_seconds=3, max_gap_seconds=3, max_unreadable_seconds=15)

NEUTRAL_SCORE = 0.4  # a higher score adds to a segment's evidence, a lower one subtracts
SUSTAIN_SCORE = 0.3  # extends an instance although `other` is predicted
SUSTAINED_GAP_WEIGHT = 0.5  # a sustained second counts this much towards `max_gap_seconds`
START_PROBABILITY_THRESHOLD = 0.5
MAX_PENDING_GAP_SECONDS = 2  # bridged before a segment is confirmed
DURATION_TOLERANCE_SECONDS = 0.25  # a track's first and last span are often one frame short
SHORT_SCENE_MIN_SHARE = 0.6
SHORT_SCENE_MIN_SECONDS = 2
EPSILON = 1e-3


@dataclass
class Segments(PersonTable):
    """Each person's current segment of each behaviour. All fields are (P, B)."""

    is_confirmed: np.ndarray
    start: np.ndarray
    end: np.ndarray
    predicted_seconds: np.ndarray
    """Time for which the behaviour of an unconfirmed segment was predicted."""
    evidence: np.ndarray
    """Time integral of (score - NEUTRAL_SCORE) over an unconfirmed segment."""
    gap_seconds: np.ndarray
    """Readable time since the behaviour was last predicted."""
    unreadable_seconds: np.ndarray
    """Time since its score was last readable."""

    @classmethod
    def from_shape(cls, person_count: int, behavior_count: int) -> Self:
        shape = (person_count, behavior_count)
        return cls(
            is_confirmed=np.zeros(shape, bool),
            start=np.zeros(shape, np.float64),
            end=np.zeros(shape, np.float64),
            predicted_seconds=np.zeros(shape, np.float32),
            evidence=np.zeros(shape, np.float32),
            gap_seconds=np.zeros(shape, np.float32),
            unreadable_seconds=np.zeros(shape, np.float32),
        )


class SegmentChanges(NamedTuple):
    """The effect of one span. All fields are (P, B), and all but `previous_end` are masks."""

    active: np.ndarray
    """The instance that the span counts for; at most one per person."""
    confirmed: np.ndarray
    resumed: np.ndarray
    """Instances that continue after a gap, which began at `previous_end`."""
    previous_end: np.ndarray
    ended: np.ndarray


class SegmentSmoother:
    def __init__(self, behaviors: Sequence[str], settings: CountingOptions) -> None:
        rules = [RULES.get(name, DEFAULT_RULE) for name in behaviors]
        self.min_seconds = np.array(
            [
                settings.min_instance_seconds.get(name, rule.min_seconds)
                for name, rule in zip(behaviors, rules, strict=True)
            ],
            float,
        )
        self.max_gap_seconds = np.array([rule.max_gap_seconds for rule in rules], float)
        self.max_unreadable_seconds = np.array(
            [rule.max_unreadable_seconds for rule in rules], float
        )
        self.min_evidence_rate = settings.instance_confidence - NEUTRAL_SCORE
        longest_delay = np.maximum(self.min_seconds, self.max_gap_seconds).max(initial=0)
        self.settle_seconds = float(longest_delay + MAX_PENDING_GAP_SECONDS)
        """The maximum time by which a decision is backdated."""
        self.segments = Segments.from_shape(0, len(behaviors))

    def update_segments(self, observed: PersonScores, start: float, end: float) -> SegmentChanges:
        """Advance every segment over the span from `start` to `end`."""
        segments, duration, predicted = self.segments, end - start, observed.is_predicted
        readable = ~np.isnan(observed.scores)
        scores = np.where(readable, observed.scores, 0)
        running, previous_end = segments.is_confirmed.copy(), segments.end.copy()
        pending = ~running & (predicted | (segments.predicted_seconds > 0))
        weak = running & (scores >= SUSTAIN_SCORE) & ~predicted.any(axis=1, keepdims=True)

        segments.start[pending & (segments.predicted_seconds == 0)] = start
        segments.predicted_seconds += duration * (pending & predicted)
        segments.evidence += duration * (scores - NEUTRAL_SCORE) * (pending & readable)
        gap_increase = duration * readable * np.where(weak, SUSTAINED_GAP_WEIGHT, 1)
        gap_seconds = np.where(predicted, 0, segments.gap_seconds + gap_increase)
        unreadable_seconds = np.where(readable, 0, segments.unreadable_seconds + duration)
        segments.gap_seconds[:] = gap_seconds * (running | pending)
        segments.unreadable_seconds[:] = unreadable_seconds

        confirmed = pending & predicted & self._has_enough_evidence(self.min_seconds)
        timed_out = gap_seconds + unreadable_seconds > MAX_PENDING_GAP_SECONDS
        rejected = pending & ~predicted & ((segments.evidence <= 0) | timed_out)
        restarted = observed.start_probabilities[:, None] > START_PROBABILITY_THRESHOLD
        ended = running & (
            (gap_seconds > self.max_gap_seconds + EPSILON)
            | (unreadable_seconds > self.max_unreadable_seconds)
            | (restarted & (previous_end < start - EPSILON))
        )
        contiguous = previous_end > start - EPSILON
        sustained = weak & contiguous & ~ended
        first_sustained = sustained & (sustained.cumsum(axis=1) == 1)
        active = (running & predicted) | confirmed | first_sustained

        segments.end[active | predicted] = end
        segments.is_confirmed[:] = (running | confirmed) & ~ended
        decided = rejected | confirmed
        segments.predicted_seconds[decided] = segments.evidence[decided] = 0
        resumed = running & predicted & ~contiguous
        return SegmentChanges(active, confirmed, resumed, previous_end, ended)

    def find_scene_filling_segments(self, scene_seconds: float) -> np.ndarray:
        """Return a (P, B) mask of unconfirmed segments that fill most of a short scene."""
        min_seconds = max(SHORT_SCENE_MIN_SECONDS, SHORT_SCENE_MIN_SHARE * scene_seconds)
        return ~self.segments.is_confirmed & self._has_enough_evidence(min_seconds)

    def reset_person(self, row: int) -> None:
        segments = self.segments
        segments.is_confirmed[row] = False
        segments.predicted_seconds[row] = segments.evidence[row] = 0

    def _has_enough_evidence(self, min_seconds: np.ndarray | float) -> np.ndarray:
        long_enough = self.segments.predicted_seconds >= min_seconds - DURATION_TOLERANCE_SECONDS
        min_evidence = self.min_evidence_rate * min_seconds - EPSILON
        return long_enough & (self.segments.evidence >= min_evidence)
