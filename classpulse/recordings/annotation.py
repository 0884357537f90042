"""The annotated video: what was counted, with the clock and the head count."""

import pickle
import tempfile
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from classpulse.analytics.counting.recording import CountedPerson, CountedSpan
from classpulse.analytics.reporting.summary import format_duration, format_label
from classpulse.schemas.api.intervals import IMAGE_FAULT_PREFIX
from classpulse.schemas.behaviors import OTHER
from classpulse.schemas.pipeline.skeleton import BONES, TrackedFrame
from classpulse.video.frames import Frame
from classpulse.video.transforms import Transform

type Color = tuple[int, int, int]
"""Blue, green, red."""

_LONG_SIDE_PIXELS = 1280
_TIME_BASE = Fraction(1, 1000)
_TIME_TOLERANCE_SECONDS = 1e-4
_MIN_JOINT_CONFIDENCE = 0.3
_BACKGROUND_GRAY = 28
_CAPTION_HEIGHT = 28
_STUDENT_COLOR = (170, 170, 170)
_UNCOUNTED_COLOR = (100, 100, 100)
_WHITE = (255, 255, 255)
_LABEL_COLORS = ((233, 180, 86), (0, 159, 230), (167, 121, 204), (115, 158, 0), (66, 228, 240))
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class TrackedFrameSpool:
    """Keeps the skeletons in an unnamed file until the counts are final."""

    def __init__(self, directory: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115

    def add_frame(self, frame: TrackedFrame) -> None:
        pickle.dump(frame, self._file)

    def read_frames(self) -> Iterator[TrackedFrame]:
        self._file.seek(0)
        with suppress(EOFError):
            while True:
                yield pickle.load(self._file)

    def close(self) -> None:
        self._file.close()


def write_annotated_video(
    path: Path,
    frames: Iterable[TrackedFrame],
    spans: Sequence[CountedSpan],
    *,
    fps: float,
    offset: float,
    source_frames: Iterable[Frame] = (),
) -> None:
    """Draw `frames` on the source frames of the same times, or on a plain background.

    A frame's time plus `offset` is on the clock of `spans`. The first frame sets the size.
    """
    span_starts, size = [span.start for span in spans], None
    sources = iter(source_frames)
    source = next(sources, None)
    with av.open(path, "w", "mp4") as container:
        rate = Fraction(fps).limit_denominator(100)
        stream = container.add_stream("libx264", rate, {"preset": "veryfast"})
        stream.codec_context.time_base = _TIME_BASE
        for frame in frames:
            if size is None:
                size = _compute_output_size(frame.size)
                stream.codec_context.width, stream.codec_context.height = size
            image = np.full((*size[::-1], 3), _BACKGROUND_GRAY, np.uint8)
            while source is not None and source.t < frame.t - _TIME_TOLERANCE_SECONDS:
                source = next(sources, None)
            if source is not None:
                upright = source.apply_transform(Transform(*frame.transform))
                image[:] = cv2.resize(upright.image, size)
            t = round(frame.t + offset, 6)
            index = bisect_right(span_starts, t) - 1
            span = spans[index] if index >= 0 and t < spans[index].end else None
            _draw_people(image, frame, span)
            _draw_caption(image, format_caption(t, span))
            av_frame = av.VideoFrame.from_ndarray(image, "bgr24")
            av_frame.pts, av_frame.time_base = round(frame.t * _TIME_BASE.denominator), _TIME_BASE
            container.mux(stream.encode(av_frame))
        if size:
            container.mux(stream.encode())


def format_caption(t: float, span: CountedSpan | None) -> str:
    """Return the clock, the head count, and the number of students counted in each behaviour."""
    parts = [format_duration(int(t))]
    if span is None or not span.is_covered:
        faults = (
            [flag for flag in span.flags if flag.startswith(IMAGE_FAULT_PREFIX)] if span else []
        )
        return " | ".join([*parts, "Not counted", *map(format_label, faults)])
    counts = Counter(person.behavior for person in span.list_people())
    parts.append(f"Students: {span.student_count}")
    if counts[None]:
        parts.append(f"Left out as teacher: {counts[None]}")
    parts += [f"{format_label(name)}: {counts[name]}" for name in span.behaviors if counts[name]]
    return " | ".join(parts)


def _draw_people(image: np.ndarray, frame: TrackedFrame, span: CountedSpan | None) -> None:
    people = {person.track: person for person in span.list_people()} if span else {}
    scale = np.divide(image.shape[1::-1], frame.size)
    for track, box, joints in zip(frame.tracks, frame.boxes, frame.keypoints, strict=True):
        label, color = _get_label_and_color(people.get(int(track)), span.behaviors if span else ())
        points = (joints[:, :2] * scale).astype(np.int32)
        bones = [
            points[[first, second]]
            for first, second in BONES
            if min(joints[[first, second], 2]) > _MIN_JOINT_CONFIDENCE
        ]
        cv2.polylines(image, bones, False, color, 2, cv2.LINE_AA)
        left, top, right, bottom = (box * np.tile(scale, 2)).astype(int).tolist()
        cv2.rectangle(image, (left, top), (right, bottom), color)
        position = (left, max(top - 4, _CAPTION_HEIGHT + 14))
        cv2.putText(image, label, position, _FONT, 0.5, (0, 0, 0), 3, cv2.LINE_AA)
        cv2.putText(image, label, position, _FONT, 0.5, color, 1, cv2.LINE_AA)


def _draw_caption(image: np.ndarray, caption: str) -> None:
    (width, _), _ = cv2.getTextSize(caption, _FONT, 1, 1)
    font_scale = min(0.6, (image.shape[1] - 16) / width)
    image[:_CAPTION_HEIGHT] = 0
    cv2.putText(image, caption, (8, 20), _FONT, max(font_scale, 0.1), _WHITE, 1, cv2.LINE_AA)


def _get_label_and_color(
    person: CountedPerson | None, behaviors: Sequence[str]
) -> tuple[str, Color]:
    if person is None:
        return "Not counted", _UNCOUNTED_COLOR
    if person.behavior is None:
        return "Teacher: left out", _WHITE
    if person.behavior == OTHER:
        return "", _STUDENT_COLOR
    color_index = behaviors.index(person.behavior) % len(_LABEL_COLORS)
    return format_label(person.behavior), _LABEL_COLORS[color_index]


def _compute_output_size(source_size: tuple[int, int]) -> tuple[int, int]:
    """Scale (width, height) to _LONG_SIDE_PIXELS. H.264 with 4:2:0 chroma needs even sides."""
    width, height = (
        2 * round(_LONG_SIDE_PIXELS / 2 * side / max(source_size)) or 2 for side in source_size
    )
    return width, height
