"""The rule behind the `students_too_small` flag."""

import numpy as np

MIN_HEIGHT_PIXELS = 40


def is_too_small(boxes: np.ndarray, frame_size: tuple[int, int], input_size: int) -> np.ndarray:
    """Return an (N,) mask of the boxes under MIN_HEIGHT_PIXELS high at the detector's input.

    `boxes`: (N, 4), x1 y1 x2 y2, in fractions of the frame. `frame_size`: width, height.
    """
    input_height = frame_size[1] * min(1, input_size / max(*frame_size, 1))
    return (boxes[:, 3] - boxes[:, 1]) * input_height < MIN_HEIGHT_PIXELS
