"""Decodes an item's frames from the lesson's video, and encodes them in memory."""

import base64
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel

from classpulse.review.lessons import Item, SampledLesson
from classpulse.schemas.errors import ClasspulseError
from classpulse.schemas.pipeline.video_options import VideoOptions
from classpulse.video.files import VideoFile
from classpulse.video.frames import Frame
from classpulse.video.transforms import Transform

CLIP_FPS = 8
_CROP_PIXELS, _MAX_ROOM_PIXELS = 480, 1600
_CROP_CONTEXT = 2.0
"""The side of a crop, in longer sides of the box."""

type Box = tuple[float, float, float, float]


class Clip(BaseModel):
    """Images are JPEG data URLs, and boxes are fractions of their image."""

    fps: int = CLIP_FPS
    crops: list[str]
    crop_box: Box | None
    room: str
    room_boxes: list[Box]


def open_video(lesson: SampledLesson, file_index: int) -> VideoFile:
    recorded = lesson.source["lesson"]
    path = Path(recorded["paths"][file_index])
    if not path.exists():
        raise ClasspulseError(
            f"{path}, the video of {lesson.name}, is missing. Put it back, or link that path to it."
        )
    options = VideoOptions(**recorded["video_options"])
    options = options.model_copy(update={"video_track": recorded["video_tracks"][file_index]})
    return VideoFile(path, options)


def read_span_frames(lesson: SampledLesson, span: np.void) -> list[Frame]:
    """Return the frames of `span`, a SPAN_DTYPE record, as perception saw them."""
    start, duration = float(span["start"]), float(span["duration"])
    file_index = int(np.searchsorted(lesson.file_offsets, start + duration / 2, "right")) - 1
    video = open_video(lesson, file_index)
    end = start + duration - lesson.file_offsets[file_index]
    transform = Transform(int(span["rotation"]), float(span["aspect"]))
    if frames := list(video.read_frames(CLIP_FPS, start=max(end - 1, 0), end=end)):
        return [frame.apply_transform(transform) for frame in frames]
    raise ClasspulseError(f"{video.path} has no frame at {start:.0f} s. Has the file changed?")


def build_clip(item: Item) -> Clip:
    frames = read_span_frames(item.lesson, item.span)
    width, height = item.span["size"].tolist()
    scale = min(_MAX_ROOM_PIXELS / max(width, height), 1)
    # A box is the track's latest in its second, so it fits the last frame best.
    room = _encode_image(frames[-1].image, (round(width * scale), round(height * scale)))
    room_boxes = (item.boxes / [width, height, width, height]).tolist()
    if item.kind == "frame":
        return Clip(crops=[], crop_box=None, room=room, room_boxes=room_boxes)
    box = item.boxes[0].astype(float)
    side = max(round(_CROP_CONTEXT * (box[2:] - box[:2]).max()), 8)
    side = min(side, max(width, height))
    corner = ((box[:2] + box[2:] - side) / 2).round()
    shift = np.array([[1, 0, -corner[0]], [0, 1, -corner[1]]])
    crops = [
        _encode_image(cv2.warpAffine(frame.image, shift, (side, side)), (_CROP_PIXELS,) * 2)
        for frame in frames
    ]
    crop_box = ((box - np.tile(corner, 2)) / side).tolist()
    return Clip(crops=crops, crop_box=crop_box, room=room, room_boxes=room_boxes)


def _encode_image(image: np.ndarray, size: tuple[int, int]) -> str:
    interpolation = cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC
    _, jpeg = cv2.imencode(".jpg", cv2.resize(image, size, interpolation=interpolation))
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode()
