"""Timestamped frames that convert only the pixels that a caller requests."""

import math
import threading
from functools import cache
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from classpulse.video.transforms import Transform

type Image = NDArray[np.uint8]
type Region = tuple[int, int, int, int]
"""x1, y1, x2, y2, in pixels of the upright frame."""

_BT709_RED_BLUE_WEIGHTS = (0.2126, 0.0722)
_BT601_RED_BLUE_WEIGHTS = (0.299, 0.114)

_OPENCV_ROTATIONS = {
    1: cv2.ROTATE_90_CLOCKWISE,
    2: cv2.ROTATE_180,
    3: cv2.ROTATE_90_COUNTERCLOCKWISE,
}

_thread_state = threading.local()


class Frame:
    """A frame backed by a BGR array. Every `size` is (width, height)."""

    is_rotation_fixed = False
    """Whether the user gave the source's `rotation`, so that it must not be inferred."""
    is_aspect_fixed = False
    """Whether the user gave the source's `pixel_aspect`."""

    def __init__(self, t: float, image: Image) -> None:
        self.t = t
        """Seconds: Unix time for a live camera, offset for a file."""
        self.size = (image.shape[1], image.shape[0])
        """Width and height of the upright frame."""
        self._image = image

    @property
    def image(self) -> Image:
        """(height, width, 3) BGR, upright and at the source resolution."""
        return self._image

    def to_grayscale(self, size: tuple[int, int]) -> Image:
        """Return the whole frame downsampled to `size`, as (height, width) uint8."""
        return np.asarray(cv2.cvtColor(_downsample_image(self.image, size), cv2.COLOR_BGR2GRAY))

    def resize_region(self, region: Region, size: tuple[int, int]) -> Any:
        """Return `region` resized to `size`, as (height, width, 3) BGR uint8.

        The result is an array, or a tensor if the frame is stored on a device.
        """
        left, top, right, bottom = region
        return _resize_image(self.image[top:bottom, left:right], size)

    def apply_transform(self, transform: Transform) -> Frame:
        """Return this frame after `transform`. Right angles convert no pixels until requested."""
        if transform == Transform():
            return self
        frame: Frame = _TransformedFrame(self, transform)
        if tilt := transform.rotation - 90 * round(transform.rotation / 90):
            center = ((frame.size[0] - 1) / 2, (frame.size[1] - 1) / 2)
            matrix = cv2.getRotationMatrix2D(center, -tilt, 1)
            frame = Frame(self.t, np.asarray(cv2.warpAffine(frame.image, matrix, frame.size)))
        frame.is_rotation_fixed = self.is_rotation_fixed
        frame.is_aspect_fixed = self.is_aspect_fixed
        return frame


class _TransformedFrame(Frame):
    """A view of `source` that is stretched, mirrored, and rotated by the nearest right angle."""

    def __init__(self, source: Frame, transform: Transform) -> None:
        self.t, self._source, self._is_mirrored = source.t, source, transform.is_mirrored
        self._quarter_turns = round(transform.rotation / 90) % 4
        self._stretched_size = transform.stretch_size(source.size)
        self.size = rotate_size(self._stretched_size, self._quarter_turns)
        self._bgr: Image | None = None

    @property
    def image(self) -> Image:
        if self._bgr is None:
            stretched = _resize_image(self._source.image, self._stretched_size)
            self._bgr = self._orient_pixels(stretched)
        return self._bgr

    def to_grayscale(self, size: tuple[int, int]) -> Image:
        source_size = rotate_size(size, self._quarter_turns)
        return self._orient_pixels(self._source.to_grayscale(source_size))

    def resize_region(self, region: Region, size: tuple[int, int]) -> Any:
        left, top, right, bottom = region
        width, height = self.size
        for _ in range(self._quarter_turns):  # undo one clockwise turn
            left, top, right, bottom = top, width - right, bottom, width - left
            width, height = height, width
        if self._is_mirrored:
            left, right = width - right, width - left
        source_width, source_height = self._source.size
        source_region = (
            left * source_width // width,
            top * source_height // height,
            math.ceil(right * source_width / width),
            math.ceil(bottom * source_height / height),
        )
        source_size = rotate_size(size, self._quarter_turns)
        return self._orient_pixels(self._source.resize_region(source_region, source_size))

    def _orient_pixels(self, pixels: Any) -> Any:
        """Mirror and rotate an array or a tensor whose first axes are (height, width)."""
        if isinstance(pixels, np.ndarray):
            pixels = cv2.flip(pixels, 1) if self._is_mirrored else pixels
            turns = self._quarter_turns
            return cv2.rotate(pixels, _OPENCV_ROTATIONS[turns]) if turns else pixels
        return (pixels.flip(1) if self._is_mirrored else pixels).rot90(-self._quarter_turns, (0, 1))


class DecodedFrame(Frame):
    """A frame in FFmpeg's pixel format, converted to BGR on demand."""

    def __init__(self, t: float, av_frame: av.VideoFrame) -> None:
        self.t, self._av_frame = t, av_frame
        self.size = (av_frame.width, av_frame.height)
        self._planes = _get_yuv_planes(av_frame)
        self._bgr: Image | None = None

    @property
    def image(self) -> Image:
        if self._bgr is None:
            bgr = _get_reformatter().reformat(self._av_frame, format="bgr24", threads=1)
            self._bgr = np.ascontiguousarray(bgr.to_ndarray(), np.uint8)
        return self._bgr

    def to_grayscale(self, size: tuple[int, int]) -> Image:
        if not self._planes:
            return super().to_grayscale(size)
        return _downsample_image(self._planes[0], size)

    def resize_region(self, region: Region, size: tuple[int, int]) -> Any:
        """Resize the YUV planes first, so that only the output pixels are converted to BGR."""
        if not self._planes:
            return super().resize_region(region, size)
        left, top, right, bottom = region
        luma = _resize_image(self._planes[0][top:bottom, left:right], size)
        rows, columns = slice(top // 2, (bottom + 1) // 2), slice(left // 2, (right + 1) // 2)
        chroma = [_resize_image(plane[rows, columns], size) for plane in self._planes[1:]]
        av_frame = self._av_frame
        matrix = _build_yuv_to_bgr_matrix(
            is_bt709=av_frame.colorspace == Colorspace.ITU709,
            is_full_range=(
                av_frame.color_range == ColorRange.JPEG or av_frame.format.name == "yuvj420p"
            ),
        )
        return cv2.transform(cv2.merge([luma, *chroma]), matrix)


def rotate_size(size: tuple[int, int], quarter_turns: int) -> tuple[int, int]:
    return (size[1], size[0]) if quarter_turns % 2 else size


def _get_reformatter() -> VideoReformatter:
    """Return this thread's reformatter: one is slow to create and is not thread-safe."""
    if not hasattr(_thread_state, "reformatter"):
        _thread_state.reformatter = VideoReformatter()
    return _thread_state.reformatter


def _get_yuv_planes(av_frame: av.VideoFrame) -> list[Image]:
    """Return views of the Y, U and V planes of an 8-bit 4:2:0 frame, or [] for other formats."""
    if av_frame.format.name not in {"yuv420p", "yuvj420p"} or av_frame.planes[0].line_size < 0:
        return []
    return [
        np.frombuffer(memoryview(plane), np.uint8).reshape(-1, plane.line_size)[:, : plane.width]
        for plane in av_frame.planes
    ]


@cache
def _build_yuv_to_bgr_matrix(*, is_bt709: bool, is_full_range: bool) -> np.ndarray:
    """Return the (3, 4) affine transform from (Y, U, V, 1) to (B, G, R)."""
    red, blue = _BT709_RED_BLUE_WEIGHTS if is_bt709 else _BT601_RED_BLUE_WEIGHTS
    u, v, green = 2 * (1 - blue), 2 * (1 - red), 1 - red - blue
    matrix = np.array([[1, u, 0], [1, -blue * u / green, -red * v / green], [1, 0, v]])
    matrix *= 1 if is_full_range else [255 / 219, 255 / 224, 255 / 224]
    return np.column_stack([matrix, -matrix @ [0 if is_full_range else 16, 128, 128]])


def _resize_image(image: Image, size: tuple[int, int]) -> np.ndarray:
    interpolation = cv2.INTER_AREA if 2 * size[0] < image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(image, size, interpolation=interpolation)


def _downsample_image(image: Image, size: tuple[int, int]) -> Image:
    """Resize to twice `size`, then average: this reduces noise faster than one area resize."""
    intermediate = cv2.resize(image, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_LINEAR)
    return np.asarray(cv2.resize(intermediate, size, interpolation=cv2.INTER_AREA), np.uint8)
