"""Articulated bodies. Metres; x is to the body's left, y is forward and z is up."""

import numpy as np

# A posture vector: leg extension (0 seated, 1 upright), four angles in degrees, four directions.
UPRIGHT, LEAN, NOD, TURN, TILT = range(5)
ARMS = slice(5, 17)  # upper arm and forearm, left then right; x points away from the body
POSTURE_LENGTH = 17
_MIRROR_PROBABILITY = 0.25

type _Arm = tuple[tuple[float, float, float], tuple[float, float, float]]
_ON_DESK: _Arm = ((0.3, 0.5, -1), (-0.9, 1, 0))
_HANGING: _Arm = ((0.12, 0, -1), (0, 0.25, -1))
_HOLDING: _Arm = ((-0.05, 0.3, -1), (-0.55, 0.6, 0.8))
_UNDER_HEAD: _Arm = ((0.9, 0.7, -0.35), (-1, 0.35, 0))
_HIGH: _Arm = ((0.25, 0.2, 1), (0.05, 0.05, 1))
_HALF_UP: _Arm = ((0.9, 0.5, 0.15), (0.05, 0.1, 1))
_AT_CHIN: _Arm = ((0, 0.8, -0.9), (-0.6, -0.1, 1))
_STRETCHED: _Arm = ((0.45, -0.1, 1), (0.1, -0.1, 1))
_OUTSTRETCHED: _Arm = ((1, 0.35, 0.15), (1, 0.35, 0.3))
_ON_KEYBOARD: _Arm = ((0.1, 0.4, -1), (-0.1, 1, -0.45))
_CLASPED: _Arm = ((0.12, 0.1, -1), (-0.8, 0.6, -0.4))
_OPEN: _Arm = ((0.3, 0.3, -1), (0.4, 1, 0.3))


def _build_posture(
    upright: float, angles: tuple[float, ...], left: _Arm, right: _Arm
) -> np.ndarray:
    return np.array([upright, *angles, *np.ravel([left, right])], float)


POSTURES = {
    "listening": _build_posture(0, (5, 0, 0, 0), _ON_DESK, _ON_DESK),
    "writing": _build_posture(0, (18, 28, 0, 5), _ON_DESK, ((0.6, 0.5, -0.9), (-0.5, 1, -0.1))),
    "turning": _build_posture(0, (0, 0, 65, 0), _ON_DESK, _ON_DESK),
    "chin_on_hand": _build_posture(0, (16, -8, 0, 10), _ON_DESK, _AT_CHIN),
    "stretching": _build_posture(0, (-10, -15, 0, 0), _STRETCHED, _STRETCHED),
    "hand_high": _build_posture(0, (3, -5, 0, 0), _ON_DESK, _HIGH),
    "hand_half_up": _build_posture(0, (5, 0, 0, 0), _ON_DESK, _HALF_UP),
    "phone": _build_posture(0, (4, 38, 0, 0), _HOLDING, _HOLDING),
    "head_on_arms": _build_posture(0, (62, 25, 25, 35), _UNDER_HEAD, _UNDER_HEAD),
    "on_feet": _build_posture(1, (0, 0, 0, 0), _HANGING, _HANGING),
    "explaining": _build_posture(1, (2, 0, 15, 0), _HANGING, ((0.3, 0.3, -1), (0.4, 1, 0.2))),
    "clasped": _build_posture(1, (0, 0, 0, 0), _CLASPED, _CLASPED),
    "open_hands": _build_posture(1, (2, 0, 0, 0), _OPEN, _OPEN),
    "at_the_screen": _build_posture(1, (0, -5, -50, 0), _HANGING, _OUTSTRETCHED),
    "at_the_keys": _build_posture(1, (16, 25, 0, 0), _ON_KEYBOARD, _ON_KEYBOARD),
    "hand_up_on_feet": _build_posture(1, (0, 0, 0, 0), _HANGING, _HALF_UP),
    "pointing": _build_posture(0, (5, 0, -25, 0), _ON_DESK, _OUTSTRETCHED),
}
_POSTURE_STD = np.array([0, 3, 5, 10, 4, *[0.08] * 12])
_FACE_JOINTS = np.array(
    [
        (0, 0.11, 0.17),
        (0.035, 0.09, 0.205),
        (-0.035, 0.09, 0.205),
        (0.08, 0, 0.19),
        (-0.08, 0, 0.19),
    ]
)


def sample_posture(name: str, rng: np.random.Generator) -> np.ndarray:
    """Return `POSTURES[name]` with individual variation, mirrored at random."""
    posture = POSTURES[name] + rng.normal(0, _POSTURE_STD)
    if rng.random() < _MIRROR_PROBABILITY:
        posture[[TURN, TILT]] *= -1
        posture[ARMS] = np.roll(posture[ARMS], 6)
    return posture


def rotate_points(
    points: np.ndarray, degrees: np.ndarray, from_axis: int, to_axis: int
) -> np.ndarray:
    """Rotate `points` (N, J, 3) by `degrees` (N,), from `from_axis` towards `to_axis`."""
    radians = np.radians(degrees)
    cos, sin = np.cos(radians)[:, None], np.sin(radians)[:, None]
    rotated = points.copy()
    rotated[..., from_axis] = cos * points[..., from_axis] - sin * points[..., to_axis]
    rotated[..., to_axis] = sin * points[..., from_axis] + cos * points[..., to_axis]
    return rotated


def compute_joints(postures: np.ndarray, stride_angles: np.ndarray) -> np.ndarray:
    """Return joints (N, 17, 3) in COCO order, with the origin on the floor under the hips.

    `postures`: (N, POSTURE_LENGTH). `stride_angles`: (N,), the thighs' swing in degrees.
    """
    count = len(postures)
    sides = np.array([[1.0, 1, 1], [-1, 1, 1]])

    thigh_angles = 90 * (1 - postures[:, UPRIGHT])
    swing = np.radians(thigh_angles[:, None] + stride_angles[:, None] * [1, -1])
    pelvis = np.zeros((count, 1, 3))
    pelvis[:, 0, 2] = 0.45 + 0.42 * np.cos(np.radians(thigh_angles))
    hips = pelvis + sides * [0.11, 0, 0]
    knees = hips + 0.42 * np.stack([0 * swing, np.sin(swing), -np.cos(swing)], axis=2)
    ankles = knees - [0, 0, 0.4]

    face = rotate_points(np.tile(_FACE_JOINTS, (count, 1, 1)), postures[:, TILT], 2, 0)
    face = rotate_points(rotate_points(face, postures[:, NOD], 2, 1), postures[:, TURN], 1, 0)
    shoulders = np.tile(sides * [0.18, 0, 0], (count, 1, 1))
    upper_body = np.concatenate([face, shoulders], axis=1) + np.array([0, 0, 0.48])
    upper_body = pelvis + rotate_points(upper_body, postures[:, LEAN], 2, 1)

    arms = postures[:, ARMS].reshape(count, 2, 2, 3) * sides[:, None]
    arms /= np.maximum(np.linalg.norm(arms, axis=3, keepdims=True), 1e-6)
    elbows = upper_body[:, 5:] + 0.27 * arms[:, :, 0]
    wrists = elbows + 0.25 * arms[:, :, 1]
    return np.concatenate([upper_body, elbows, wrists, hips, knees, ankles], axis=1)
