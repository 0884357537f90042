"""Review clips show the frame that the boxes refer to."""

from types import SimpleNamespace

import numpy as np

from classpulse.review import clips
from classpulse.video.frames import Frame


def test_span_frames_have_the_inferred_rotation_and_pixel_aspect(monkeypatch):
    image = np.zeros((32, 64, 3), np.uint8)
    image[:16, :32] = 255
    video = SimpleNamespace(read_frames=lambda *_, **__: [Frame(0, image)])
    monkeypatch.setattr(clips, "open_video", lambda *_: video)
    span = {"start": 0, "duration": 1, "rotation": 180, "aspect": 2}
    (frame,) = clips.read_span_frames(SimpleNamespace(file_offsets=[0]), span)
    assert frame.size == (128, 32)
    assert frame.image[8::16, 32::64, 0].tolist() == [[0, 0], [0, 255]]
