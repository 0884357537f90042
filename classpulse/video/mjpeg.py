"""Splitting of an MJPEG byte stream, multipart or bare, into JPEG images."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

MAX_IMAGE_BYTES = 32 << 20
_MAX_HEADER_BYTES = 4096
_START_OF_IMAGE = b"\xff\xd8\xff"
_SOI, _EOI = 0xD8, 0xD9
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")  # not stuffed bytes or restart markers
_TIMESTAMP_HEADER = re.compile(rb"^x-timestamp: *([0-9]{1,19})(\.[0-9]{1,9})?\s*$", re.I | re.M)
_UNIX_TIME_RANGE = (1e9, 1e10)


class JpegImage(NamedTuple):
    data: bytes
    timestamp: float | None
    """Seconds, from the part's X-Timestamp header."""


class JpegSplitter:
    """Finds images by their markers: cameras get multipart boundaries and lengths wrong."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._image_start: int | None = None
        self._position = 0

    def add_bytes(self, chunk: bytes) -> list[JpegImage]:
        """Return the images that `chunk` completes. Truncated and oversized ones are dropped."""
        self._buffer += chunk
        images = []
        while (image := self._take_image()) is not None:
            images.append(image)
        if len(self._buffer) > MAX_IMAGE_BYTES:
            self._image_start = None
        if self._image_start is None:
            del self._buffer[:-_MAX_HEADER_BYTES]
        return images

    def _take_image(self) -> JpegImage | None:
        buffer = self._buffer
        if self._image_start is None:
            if (start := buffer.find(_START_OF_IMAGE)) < 0:
                return None
            self._image_start, self._position = start, start + 2
        while marker := _MARKER.search(buffer, self._position):
            code, end = buffer[marker.end() - 1], marker.end()
            if code == _EOI:
                headers = bytes(buffer[: self._image_start][-_MAX_HEADER_BYTES:])
                image = JpegImage(bytes(buffer[self._image_start : end]), _parse_timestamp(headers))
                del buffer[:end]
                self._image_start = None
                return image
            if code == _SOI:  # the previous image was truncated
                self._image_start, self._position = marker.start(), end
            elif end + 2 <= len(buffer):  # skip the segment, which may contain a thumbnail
                self._position = end + int.from_bytes(buffer[end : end + 2])
            else:
                self._position = marker.start()
                return None
        self._position = max(self._position, len(buffer) - 1)
        return None


def split_images(chunks: Iterable[bytes]) -> Iterator[JpegImage]:
    splitter = JpegSplitter()
    for chunk in chunks:
        yield from splitter.add_bytes(chunk)


def _parse_timestamp(headers: bytes) -> float | None:
    """Read decimal seconds, or Unix time in any unit. Other integers have no known unit."""
    if not (matches := _TIMESTAMP_HEADER.findall(headers)):
        return None
    whole, fraction = matches[-1]
    if fraction:
        return float(whole + fraction)
    candidates = (int(whole) / 1000**power for power in range(4))
    return next((t for t in candidates if _UNIX_TIME_RANGE[0] <= t < _UNIX_TIME_RANGE[1]), None)
