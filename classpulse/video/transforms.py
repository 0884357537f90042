"""The geometry that turns a stored frame into an upright one with square pixels."""

import math
import struct
from dataclasses import dataclass
from typing import Self, SupportsFloat

import av
from av.sidedata.sidedata import SideDataContainer

from classpulse.schemas.pipeline.video_options import MAX_PIXEL_ASPECT

_ASPECT_TOLERANCE = 0.01
"""A tagged pixel aspect this close to 1 is a rounding error of the encoder."""


@dataclass(frozen=True)
class Transform:
    """Applied in this order: stretch, mirror, rotate."""

    rotation: int = 0
    """Clockwise degrees."""
    pixel_aspect: float = 1.0
    """Above 1 the width grows by this factor, below 1 the height by its inverse."""
    is_mirrored: bool = False
    """Whether left and right are exchanged."""

    @classmethod
    def from_display_matrix(cls, av_frame: av.VideoFrame) -> Self | None:
        """Return the rotation and mirroring that `av_frame` is tagged with, if any."""
        # `av_frame.side_data` is a reference cycle, which would delay freeing the pixels.
        side_data = SideDataContainer(av_frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
        if side_data is None:
            return None
        # The matrix maps (x, y) to (a x + c y, b x + d y), with y pointing down.
        a, b, _, c, d = struct.unpack_from("=5i", bytes(side_data))
        is_mirrored = a * d < b * c
        angle = math.atan2(-b, -a) if is_mirrored else math.atan2(b, a)
        return cls(round(math.degrees(angle)) % 360, is_mirrored=is_mirrored)

    def stretch_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """Return (width, height) with square pixels, before the rotation."""
        aspect = self.pixel_aspect
        return round(size[0] * max(aspect, 1)), round(size[1] / min(aspect, 1))


def parse_aspect_tag(tag: SupportsFloat | None) -> float | None:
    """Return the tagged pixel aspect, or None if it is missing or implausible."""
    aspect = float(tag or 0)
    if not 1 / MAX_PIXEL_ASPECT <= aspect <= MAX_PIXEL_ASPECT:
        return None
    return 1.0 if abs(aspect - 1) < _ASPECT_TOLERANCE else aspect
