"""Simulated people who each repeat one action: teacher behaviours and gestures."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from classpulse.schemas.behaviors import OTHER, RAISING_HAND, STANDING
from classpulse.schemas.companions import GESTURES, TEACHER
from classpulse.schemas.pipeline.skeleton import SIMULATED, TrackedFrame
from classpulse.training.simulator import bodies
from classpulse.training.simulator.camera import ANGLES, FRAME_SIZE, Camera

DURATION_SECONDS, FPS = 5, 5
_STANDING_AT_DESK_PROBABILITY = 0.4


class Action(NamedTuple):
    posture: str
    """A key of `bodies.POSTURES`."""
    sway_amplitude: float = 0
    """Added to the forearms' direction vectors."""
    sway_frequency: float = 0.7
    """In hertz."""
    speed: float = 0
    """Walking speed in metres per second."""


_SEATED = [Action(name) for name in ("listening", "writing", "chin_on_hand", "turning", "phone")]
_STATIONARY = [Action("on_feet"), Action("clasped")]
_WALKING = [Action(name, speed=0.7) for name in ("on_feet", "clasped", "explaining")]
_TALKING = [Action("explaining", 0.5), Action("open_hands", 0.5), Action("clasped", 0.6)]
ACTIONS_BY_TASK: dict[str, dict[str, list[Action]]] = {
    TEACHER: {
        "walking": _WALKING,
        "explaining": _TALKING,
        "explaining_at_screen": [Action("at_the_screen", 0.15)],
        "operating_multimedia": [Action("at_the_keys", 0.05)],
        STANDING: _STATIONARY,
        OTHER: _SEATED,
    },
    GESTURES: {
        "waving": [Action("hand_half_up", 0.7, 1.6), Action("hand_up_on_feet", 0.7, 1.6)],
        "pointing": [Action("pointing", 0.05), Action("at_the_screen", 0.1)],
        RAISING_HAND: [Action("hand_high"), Action("hand_half_up"), Action("hand_up_on_feet")],
        OTHER: [*_SEATED, Action("stretching"), *_STATIONARY, *_WALKING, *_TALKING],
    },
}
"""Companion task -> class label -> the actions that represent the class."""


def simulate_actions(seed: int, choices: Sequence[Sequence[Action]]) -> Iterator[TrackedFrame]:
    """Yield frames in which track n performs one of `choices[n]`. Collisions are ignored."""
    rng, count = np.random.default_rng(seed), len(choices)
    actions = [candidates[int(rng.integers(len(candidates)))] for candidates in choices]
    base_postures = np.array([bodies.sample_posture(action.posture, rng) for action in actions])
    parameters = np.array([action[1:] for action in actions]).T
    amplitudes, frequencies, speeds = parameters * rng.uniform(0.6, 1.4, (3, count))
    headings = np.where(speeds > 0, rng.uniform(0, 360, count), rng.normal(180, 45, count))
    radians = np.radians(headings)
    velocities = speeds[:, None] * np.column_stack([-np.sin(radians), np.cos(radians), 0 * radians])
    origins = rng.uniform(-1, 1, (count, 3)) * [1, 1, 0] - velocities * DURATION_SECONDS / 2
    phases = rng.uniform(0, 2 * np.pi, (count, 2, 3))
    is_seated = base_postures[:, bodies.UPRIGHT] < 0.5
    at_desk = is_seated | (rng.random(count) < _STANDING_AT_DESK_PROBABILITY)
    room_corners = np.array(list(product((-3.5, 3.5), (-3.5, 3.5), (0.0, 2.2))))
    camera = Camera(list(ANGLES)[seed % 2], room_corners)
    for t in np.arange(0, DURATION_SECONDS, 1 / FPS).tolist():
        postures = base_postures.copy()
        oscillation = np.sin(2 * np.pi * frequencies[:, None, None] * t + phases)
        sway = amplitudes[:, None, None] * oscillation
        arms = postures[:, bodies.ARMS].reshape(count, 2, 2, 3)
        arms[:, :, 1] += sway * [1, 0.4, 0.6] * (arms[:, :, 1, 2:] > -0.6)  # unless hanging
        postures[:, bodies.ARMS] = arms.reshape(count, -1)
        stride_angles = 28 * speeds * np.sin(5 * t + phases[:, 0, 0])
        joints = bodies.compute_joints(postures, stride_angles)
        joints = bodies.rotate_points(joints, headings, 0, 1) + (origins + velocities * t)[:, None]
        boxes, keypoints = camera.detect_people(joints, at_desk, rng)
        yield TrackedFrame(
            t, FRAME_SIZE, np.arange(count), boxes, keypoints, flags=frozenset({SIMULATED})
        )
