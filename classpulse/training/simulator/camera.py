"""Projection of simulated bodies into the image, with a pose detector's noise."""

import numpy as np

from classpulse.schemas.pipeline.skeleton import Floats

FRAME_SIZE = (3840, 2160)
DESK_HEIGHT = 0.6
ANGLES = {
    "front": (0.0, -1.0, 2.7),
    "corner": (0.9, -0.8, 2.8),
    "side": (1.3, -0.25, 2.6),
    "back": (0.5, 1.2, 3.0),
}
"""Camera positions: x and y in room radii from the centre, and the height in metres."""
_JOINT_RADII = np.array([0.1] * 5 + [0.07] * 4 + [0.1] * 2 + [0.07] * 6)
"""The margin of the box around each joint, in metres."""


class Camera:
    """A pinhole camera aimed at the room's centre, with all `room_corners` (8, 3) in view."""

    def __init__(self, angle: str, room_corners: np.ndarray) -> None:
        center = room_corners.mean(axis=0)
        x, y, height = ANGLES[angle]
        radii = np.ptp(room_corners, axis=0)[:2] / 2 + 3
        self._position = np.array([*(center[:2] + radii * [x, y]), height])
        forward = (center - self._position) / np.linalg.norm(center - self._position)
        right = np.cross(forward, [0, 0, 1])
        right /= np.linalg.norm(right)
        self._axes = np.array([right, np.cross(forward, right), forward])
        rays = (room_corners - self._position) @ self._axes.T
        max_slopes = np.abs(rays[:, :2] / rays[:, 2:]).max(axis=0)
        self._focal_length = (np.divide(FRAME_SIZE, 2) / max_slopes).min()

    def detect_people(
        self, joints: np.ndarray, at_desk: np.ndarray, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Project `joints` (N, 17, 3) to boxes (N, 4), x1 y1 x2 y2, and keypoints (N, 17, 3).

        Joints that a desk occludes (where `at_desk`), and faces turned away from the camera, get
        a low confidence and more noise.
        """
        rays = (joints - self._position) @ self._axes.T
        pixels_per_meter = self._focal_length / rays[..., 2:]
        points = rays[..., :2] * pixels_per_meter + np.divide(FRAME_SIZE, 2)
        occluded = at_desk[:, None] & (joints[..., 2] < DESK_HEIGHT)
        occluded[:, :11] = False  # the upper body
        face_directions = joints[:, 0] - joints[:, 3:5].mean(axis=1)
        turned_away = np.einsum("nd,nd->n", face_directions, self._position - joints[:, 0]) < 0
        uncertain = occluded.copy()
        uncertain[:, :3] = turned_away[:, None]

        margins = pixels_per_meter * _JOINT_RADII[:, None]
        top_left = np.where(occluded[..., None], np.inf, points - margins).min(axis=1)
        bottom_right = np.where(occluded[..., None], -np.inf, points + margins).max(axis=1)
        box_noise = rng.normal(0, 0.008, (len(joints), 4)) * pixels_per_meter[:, 5]
        boxes = np.hstack([top_left, bottom_right]) + box_noise
        noise_std = np.where(uncertain, 0.04, 0.01)[..., None]
        points += rng.normal(0, noise_std, points.shape) * pixels_per_meter
        points = points.clip(boxes[:, None, :2], boxes[:, None, 2:])
        confidences = rng.normal(np.where(uncertain, 0.12, 0.9), 0.05).clip(0, 1)
        return boxes.astype(np.float32), np.dstack([points, confidences]).astype(np.float32)
