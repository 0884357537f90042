"""Paints a synthetic arm on a real student, in the colours of their face and clothes.

Real raised hands come from few rooms, so a network overfits to those rooms. A painted arm makes
one student both a positive and a negative example, in every room. Some arms are painted lowered,
so that painting artefacts do not predict the class.
"""

import cv2
import numpy as np

from classpulse.schemas.pipeline.skeleton import Floats
from classpulse.video.frames import Image

RIGHT_HAND_PROBABILITY = 0.85
ELBOW_ON_DESK_PROBABILITY = 0.72
LONG_SLEEVE_PROBABILITY = 0.65
_UNIT = 48  # canvas pixels per box width
_ORIGIN = np.array([1.5, 1.3])  # the box's top centre on the canvas, in box widths
_CANVAS_SIZE = 3 * _UNIT
_SKIN_HUE = np.array([0.62, 0.76, 1.0])  # BGR
_FINGERS = ((-0.5, 0.85), (-0.17, 1), (0.17, 1), (0.5, 0.9), (1.1, 0.55))  # offset, length


def paint_arm(image: Image, box: Floats, rng: np.random.Generator, *, raised: bool) -> Floats:
    """Paint into `image`, and return `box` (x1 y1 x2 y2) expanded to contain the arm."""
    width = float(min(box[2] - box[0], 1.1 * (box[3] - box[1]))) * rng.uniform(0.85, 1.05)
    top_center = np.array([(box[0] + box[2]) / 2, box[1]])
    scale = width / _UNIT
    corner = top_center - _ORIGIN * width
    canvas_to_image = np.array([[scale, 0, corner[0]], [0, scale, corner[1]]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(
        image, canvas_to_image, (_CANVAS_SIZE,) * 2, None, flags, cv2.BORDER_REPLICATE
    )

    joints = _sample_arm_joints(rng, raised=raised)
    joints[:, 0] *= -1 if rng.random() < RIGHT_HAND_PROBABILITY else 1
    color, alpha = _render_arm((joints + _ORIGIN) * _UNIT, crop, rng)

    left, top = top_left = np.maximum(corner, 0).astype(int)
    patch = image[top : int(corner[1] + 3 * width), left : int(corner[0] + 3 * width)]
    canvas_to_image[:, 2] -= top_left
    layer: np.ndarray = np.dstack([color * alpha[..., None], alpha]).astype(np.float32)
    layer = cv2.GaussianBlur(layer, (0, 0), max(0.5, rng.uniform(0.5, 1.1) / scale))
    layer = cv2.warpAffine(layer, canvas_to_image, patch.shape[1::-1])
    patch[:] = (patch * (1 - layer[..., 3:]) + layer[..., :3]).clip(0, 255)
    points = top_center + joints * width
    return np.concatenate([np.minimum(box[:2], points.min(0)), np.maximum(box[2:], points.max(0))])


def _sample_arm_joints(rng: np.random.Generator, *, raised: bool) -> np.ndarray:
    """Return (4, 2): shoulder, elbow, wrist and fingertip, in box widths from the top centre."""
    # Angles are in degrees from straight up.
    if not raised:  # along the desk, or up to the chin
        upper_arm, forearm = rng.uniform(150, 180), rng.uniform(-120, -45)
    elif rng.random() < ELBOW_ON_DESK_PROBABILITY:  # the hand is beside the face or in front of it
        upper_arm, forearm = rng.uniform(130, 228), rng.normal(-2, 7)
    else:
        upper_arm = rng.uniform(5, 80)
        forearm = upper_arm * rng.uniform(0, 0.4) + rng.normal(0, 8)
    angles = np.radians([upper_arm, forearm, forearm + rng.normal(0, 10)])
    lengths = rng.uniform([0.2, 0.38, 0.26], [0.32, 0.52, 0.35])
    lengths[0] *= 1.7 if upper_arm < 100 else 1  # with the elbow on the desk it is foreshortened
    bones = lengths[:, None] * np.column_stack([np.sin(angles), -np.cos(angles)])
    shoulder = rng.normal([0.28, 0.64], 0.04)
    return np.vstack([shoulder, shoulder + bones.cumsum(axis=0)])


def _render_arm(
    joints: np.ndarray, crop: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the arm's colour (H, W, 3) and alpha (H, W). `joints` are in pixels of `crop`."""
    skin_mask, sleeve_mask = _draw_masks(joints, rng)
    skin = _estimate_skin_color(crop) * rng.uniform(0.95, 1.3)
    cloth = _build_cloth_texture(crop, joints[0])
    sleeve_alpha = sleeve_mask[..., None] / 255
    alpha = np.maximum(skin_mask, sleeve_mask).astype(np.float32) / 255
    blurred_alpha = cv2.GaussianBlur(alpha, (0, 0), 2.5)
    shading = 0.6 + 0.5 * np.roll(blurred_alpha, rng.integers(-3, 4), axis=1)
    return (sleeve_alpha * cloth + (1 - sleeve_alpha) * skin) * shading[..., None], alpha


def _draw_masks(joints: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the uint8 masks of the skin and of the sleeve."""
    shoulder, elbow, wrist, fingertip = joints
    skin, sleeve = np.zeros((2, _CANVAS_SIZE, _CANVAS_SIZE), np.uint8)
    thickness = _UNIT * rng.uniform(0.14, 0.21)
    _draw_line(sleeve, shoulder, elbow, 1.15 * thickness)
    if rng.random() < LONG_SLEEVE_PROBABILITY:
        _draw_line(sleeve, elbow, elbow + (wrist - elbow) * rng.uniform(0.6, 0.85), 0.9 * thickness)
    _draw_line(skin, elbow, (elbow + wrist) / 2, 0.65 * thickness)
    _draw_line(skin, elbow, wrist, 0.45 * thickness)
    axis, palm_exposure = fingertip - wrist, rng.uniform(0, 1)
    normal = palm_exposure * np.array([-axis[1], axis[0]])
    palm_width = (0.4 + 0.4 * palm_exposure) * thickness
    _draw_line(skin, wrist + 0.25 * axis, wrist + 0.5 * axis, palm_width)
    spread = rng.uniform(0.25, 0.55)
    for offset, length in _FINGERS:
        knuckle = wrist + 0.4 * axis + 0.2 * offset * normal
        _draw_line(skin, knuckle, wrist + length * axis + spread * offset * normal, 1)
    return skin, sleeve


def _draw_line(mask: np.ndarray, start: np.ndarray, end: np.ndarray, thickness: float) -> None:
    first, second = (point.round().astype(int).tolist() for point in (start, end))
    cv2.line(mask, first, second, 255, max(1, round(thickness)), cv2.LINE_AA)


def _estimate_skin_color(crop: np.ndarray) -> np.ndarray:
    """Return the mean BGR of the eighth of the face's pixels that is nearest to `_SKIN_HUE`."""
    x, y = (_ORIGIN * _UNIT).astype(int)
    face = crop[y + _UNIT // 6 : y + _UNIT * 2 // 3, x - _UNIT // 4 : x + _UNIT // 4].reshape(-1, 3)
    hues = face / np.maximum(face.max(axis=1, keepdims=True), 1)
    distances = np.abs(hues - _SKIN_HUE).sum(axis=1) + 0.5 * (face[:, 2] < np.median(face[:, 2]))
    return face[distances.argsort()[: len(face) // 8]].mean(axis=0)


def _build_cloth_texture(crop: np.ndarray, shoulder: np.ndarray) -> np.ndarray:
    """Tile the patch of clothing at `shoulder` over the whole canvas."""
    left, top = (shoulder - np.array([0.08 * _UNIT, 0])).astype(int)
    patch = crop[top : top + _UNIT // 4, left : left + _UNIT // 6]
    patch = cv2.resize(patch, (_CANVAS_SIZE // 6,) * 2)
    cloth = np.tile(np.vstack([patch, patch[::-1]]), (3, 6, 1))
    return (cloth + np.median(cloth[:_UNIT, :_UNIT], axis=(0, 1))) / 2
