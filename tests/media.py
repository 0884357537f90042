"""Images and video clips generated for the tests."""

from fractions import Fraction
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import av
import cv2
import numpy as np

PERSON_COUNT = 6
"""Number of people in `create_people_image` and `write_people_clip`. All of them stand."""

_NUMBER_BITS = 10
_SAMPLE_RATE = 16000
_ENCODER_OPTIONS = {
    "libx264": {"preset": "ultrafast", "crf": "20", "sc_threshold": "0"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=1:bframes=0"},
}


@cache
def create_people_image():
    """Return (720, 1280, 3) BGR: three copies of two pedestrians from an ultralytics asset."""
    photo_path = Path(find_spec("ultralytics").origin).parent / "assets" / "bus.jpg"
    with av.open(str(photo_path)) as container:
        pair = next(container.decode(video=0)).to_ndarray(format="bgr24")[370:930, 66:366]
    image = np.full((720, 1280, 3), 128, np.uint8)
    for index, left in enumerate((70, 490, 910)):
        image[80:640, left : left + 300] = pair[:, ::-1] if index % 2 else pair
    return image


def write_people_clip(path, seconds=4, fps=10, **options):
    """Encode a clip of PERSON_COUNT motionless real people, and return `path`.

    The brightness flickers slightly, as a camera's does. Identical frames would be a frozen image.
    """
    images = [np.minimum(create_people_image(), 250) + offset for offset in (0, 2, 4)]
    frames = (images[index % 3] for index in range(round(seconds * fps)))
    return write_clip(path, frames, fps=fps, **options)


def create_numbered_image(number, size=(160, 96)):
    """Return a BGR image whose top half encodes `number` as one vertical bar per bit."""
    width, height = size
    image = np.full((height, width, 3), 128, np.uint8)
    bits = (number >> (np.arange(width) * _NUMBER_BITS // width)) & 1
    image[: height // 2] = (bits * 255)[None, :, None]
    return image


def read_frame_number(image):
    """Decode the number that `create_numbered_image` encoded."""
    height, width, _ = image.shape
    bit_indices = np.arange(_NUMBER_BITS)
    bar_centers = (bit_indices * 2 + 1) * width // (2 * _NUMBER_BITS)
    bits = image[height // 4, bar_centers, 1] > 128
    return int(bits @ (1 << bit_indices))


def write_numbered_clip(path, seconds=4, fps=25, size=(160, 96), **options):
    """Encode a small clip in which each frame shows its index, and return `path`."""
    images = (create_numbered_image(number, size) for number in range(round(seconds * fps)))
    return write_clip(path, images, fps=fps, **options)


def write_clip(
    path,
    images,
    *,
    fps=25,
    codec="libx264",
    keyframe_interval=None,
    b_frames=0,
    timestamps=None,
    rotation=0,
    audio=False,
):
    """Encode BGR `images` in the container that the suffix of `path` selects, and return `path`.

    `keyframe_interval` is in frames; the default is one keyframe per second. `timestamps` gives
    each frame's time in seconds, in which case `fps` only sets the header's rate. With `rotation`
    the frames are stored rotated and tagged, as phones store them.
    """
    rate = Fraction(fps).limit_denominator(1001)
    time_base = 1 / rate if timestamps is None else Fraction(1, 1000)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, options=_ENCODER_OPTIONS.get(codec, {}))
        context = stream.codec_context
        context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        context.time_base = time_base
        context.gop_size = keyframe_interval or max(1, round(fps))
        context.max_b_frames = b_frames
        context.thread_count = 1
        if codec == "mjpeg":  # RTP carries only the standard Huffman tables
            context.options = {"huffman": "default", "force_duplicated_matrix": "1"}
        if rotation:
            stream.set_display_rotation(rotation)
        audio_stream = _add_audio_stream(container) if audio else None
        for index, image in enumerate(images):
            rotated_image = np.ascontiguousarray(np.rot90(image, -rotation // 90))
            if not index:
                context.height, context.width = rotated_image.shape[:2]
            frame = av.VideoFrame.from_ndarray(rotated_image, format="bgr24")
            frame.time_base = time_base
            frame.pts = index if timestamps is None else round(timestamps[index] * 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio_stream:
            _write_silence(container, audio_stream, (index + 1) / rate)
    return path


def write_audio_clip(path, seconds=1):
    """Encode a silent file without a video track, and return `path`."""
    with av.open(str(path), "w") as container:
        _write_silence(container, _add_audio_stream(container), seconds)
    return path


def _add_audio_stream(container):
    return container.add_stream("aac", _SAMPLE_RATE, layout="mono")


def _write_silence(container, stream, seconds):
    samples = np.zeros((1, round(_SAMPLE_RATE * seconds)), np.float32)
    frame = av.AudioFrame.from_ndarray(samples, format="fltp", layout="mono")
    frame.sample_rate, frame.pts = _SAMPLE_RATE, 0
    container.mux(stream.encode(frame) + stream.encode())


def write_multitrack_clip(path, tracks, fps=4):
    """Encode each list of BGR images in `tracks` as one video track, and return `path`."""
    with av.open(str(path), "w") as container:
        streams = [
            container.add_stream("libx264", fps, _ENCODER_OPTIONS["libx264"]) for _ in tracks
        ]
        for stream, images in zip(streams, tracks, strict=True):
            context = stream.codec_context
            context.height, context.width = images[0].shape[:2]
            context.gop_size, context.max_b_frames = fps, 0
        for images in zip(*tracks, strict=True):
            for stream, image in zip(streams, images, strict=True):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        for stream in streams:
            container.mux(stream.encode())
    return path


def create_footage(size=(160, 96), frame_count=16, speed=2):
    """Return textured BGR images that pan by `speed` pixels per frame."""
    texture = cv2.resize(np.random.default_rng(0).integers(0, 256, (12, 20, 3), np.uint8), size)
    return [np.roll(texture, speed * index, axis=1) for index in range(frame_count)]


def create_slides(size=(320, 192), frame_count=16):
    """Return BGR images of text on a flat background. The text changes in every frame."""
    images = [np.full((size[1], size[0], 3), 240, np.uint8) for _ in range(frame_count)]
    return [
        cv2.putText(image, f"Slide {n}", (20, 60), 0, 1, 0, 2) for n, image in enumerate(images)
    ]
