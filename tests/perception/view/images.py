"""Synthetic grayscale views of a room."""

import cv2
import numpy as np

from classpulse.perception.scheduling.scene_cuts import GRAYSCALE_SIZE


def create_room_image(seed=0):
    """Return a (288, 512) texture without straight edges."""
    cells = np.random.default_rng(seed).integers(30, 220, (30, 53), np.uint8)
    return cv2.resize(cells, GRAYSCALE_SIZE, interpolation=cv2.INTER_CUBIC)


def draw_clock(image, t):
    text = f"08:15:{int(t):02}"
    return cv2.putText(image.copy(), text, (8, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2)
