"""A simulated lesson: seats, behaviour episodes, missed detections and lost tracks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, product
from typing import NamedTuple

import numpy as np

from classpulse.schemas.behaviors import OTHER, RAISING_HAND, SLEEPING, STANDING, USING_PHONE
from classpulse.schemas.pipeline.skeleton import SIMULATED, TrackedFrame
from classpulse.training.simulator import bodies
from classpulse.training.simulator.camera import ANGLES, FRAME_SIZE, Camera


class _EpisodeType(NamedTuple):
    probability: float
    duration_range: tuple[float, float]
    """In seconds."""
    postures: tuple[str, ...]


_EPISODE_TYPES = {
    RAISING_HAND: _EpisodeType(0.5, (3, 10), ("hand_high", "hand_half_up")),
    STANDING: _EpisodeType(0.2, (6, 20), ("on_feet",)),
    USING_PHONE: _EpisodeType(0.18, (12, 50), ("phone",)),
    SLEEPING: _EpisodeType(0.12, (20, 80), ("head_on_arms",)),
}
_BACKGROUND_POSTURES = ("listening", "writing", "turning", "chin_on_hand", "stretching")
_BACKGROUND_PROBABILITIES = (0.4, 0.3, 0.1, 0.13, 0.07)
_MIN_EPISODE_GAP_SECONDS = 8
_POSTURE_TIME_CONSTANT_SECONDS = 0.25
_MISSED_DETECTION_PROBABILITY = 0.03
_TRACK_LOSSES_PER_MINUTE = 0.15


@dataclass(frozen=True)
class Truth:
    """The ground truth of one frame, undetected people included. The teacher, if any, is last."""

    tracks: np.ndarray
    behaviors: list[str]
    students: int


class Classroom:
    """A deterministic simulator: equal arguments give equal lessons.

    `episodes_per_hour` is per student. `angle` is a key of `camera.ANGLES`; by default `seed`
    selects "front" or "corner". With `choir`, everyone stands throughout.
    """

    def __init__(
        self,
        seed: int,
        students: int = 24,
        *,
        fps: float = 5,
        angle: str | None = None,
        episodes_per_hour: float = 12,
        teacher: bool = True,
        choir: bool = False,
    ) -> None:
        self._seed, self._student_count, self._fps = seed, students, fps
        self._person_count = students + teacher
        self._episodes_per_hour, self._is_choir = episodes_per_hour, choir
        column_count = max(1, math.ceil(math.sqrt(1.4 * students)))
        row, column = np.divmod(np.arange(self._person_count), column_count)
        self._seats = np.column_stack([1.1 * column, 1.3 * row, 0 * row])
        self._width = 1.1 * (column_count - 1)
        extents = ((-0.4, self._width + 0.4), (-1.4, 1.3 * row.max(initial=0) + 0.5), (0.3, 1.8))
        self._camera = Camera(angle or list(ANGLES)[seed % 2], np.array(list(product(*extents))))

    def frames(self, start: float = 0, seconds: float = math.inf) -> Iterator[TrackedFrame]:
        """Yield the frames of `lesson` without their ground truth."""
        return (frame for frame, _ in self.lesson(start, seconds))

    def lesson(
        self, start: float = 0, seconds: float = math.inf
    ) -> Iterator[tuple[TrackedFrame, Truth]]:
        """Yield each frame and its ground truth for `seconds`. Timestamps begin at `start`."""
        rng, person_count = np.random.default_rng(self._seed), self._person_count
        positions = self._seats + rng.normal(0, 0.06, (person_count, 3)) * [1, 1, 0]
        body_scales = rng.uniform(0.85, 1.05, (person_count, 1, 1))
        headings = 180 + rng.normal(0, 8, person_count)
        at_desk = (np.arange(person_count) < self._student_count) & (not self._is_choir)
        schedules = [self._generate_schedule(person, rng) for person in range(person_count)]
        behaviors, posture_ends = [OTHER] * person_count, np.zeros(person_count)
        target_postures = np.zeros((person_count, bodies.POSTURE_LENGTH))
        track_ids, new_track_ids = np.arange(person_count), count(person_count)
        lost_until = np.zeros(person_count)
        smoothing = -math.expm1(-1 / (self._fps * _POSTURE_TIME_CONSTANT_SECONDS))
        loss_probability = _TRACK_LOSSES_PER_MINUTE / 60 / self._fps
        for step in count():
            t = step / self._fps
            if t >= seconds:
                return
            for person in np.flatnonzero(posture_ends <= t):
                behaviors[person], posture, duration = next(schedules[person])
                target_postures[person] = bodies.sample_posture(posture, rng)
                posture_ends[person] = t + duration
            if not step:
                postures = target_postures.copy()
            postures += (target_postures - postures) * smoothing

            stride_angles = np.zeros(person_count)
            if person_count > self._student_count:
                positions[-1], headings[-1], stride_angles[-1] = self._locate_teacher(t)
            joints = body_scales * bodies.compute_joints(postures, stride_angles)
            joints = bodies.rotate_points(joints, headings, 0, 1) + positions[:, None]
            boxes, keypoints = self._camera.detect_people(joints, at_desk, rng)

            for person in np.flatnonzero(rng.random(person_count) < loss_probability):
                track_ids[person], lost_until[person] = next(new_track_ids), t + rng.uniform(0.5, 3)
            detected = (lost_until <= t) & (
                rng.random(person_count) > _MISSED_DETECTION_PROBABILITY
            )
            frame = TrackedFrame(
                start + t,
                FRAME_SIZE,
                track_ids[detected],
                boxes[detected],
                keypoints[detected],
                flags=frozenset({SIMULATED}),
            )
            yield frame, Truth(track_ids.copy(), list(behaviors), self._student_count)

    def _locate_teacher(self, t: float) -> tuple[tuple[float, float, float], float, float]:
        """Return position, heading and stride angle: pacing at the front, pausing at each end."""
        speed = math.cos(t / 9) * (abs(math.sin(t / 9)) < 0.8)
        x = self._width * (0.5 + np.clip(math.sin(t / 9), -0.8, 0.8) / 2)
        return (x, -1.4, 0), 110 * speed + 180, 15 * speed * math.sin(5 * t)

    def _generate_schedule(
        self, person: int, rng: np.random.Generator
    ) -> Iterator[tuple[str, str, float]]:
        """Yield (behaviour, posture, duration in seconds) for one person, indefinitely."""
        while self._is_choir or person >= self._student_count:
            yield STANDING, str(rng.choice(["on_feet", "explaining"])), rng.uniform(3, 12)
        probabilities = [episode.probability for episode in _EPISODE_TYPES.values()]
        mean_gap = 3600 / max(self._episodes_per_hour, 1e-6)
        while True:
            gap = _MIN_EPISODE_GAP_SECONDS + rng.exponential(mean_gap)
            while gap > 0:
                posture = str(rng.choice(_BACKGROUND_POSTURES, p=_BACKGROUND_PROBABILITIES))
                duration = rng.uniform(2, 4) if posture == "stretching" else rng.uniform(3, 12)
                yield OTHER, posture, duration
                gap -= duration
            behavior = str(rng.choice(list(_EPISODE_TYPES), p=probabilities))
            episode = _EPISODE_TYPES[behavior]
            yield behavior, str(rng.choice(episode.postures)), rng.uniform(*episode.duration_range)
