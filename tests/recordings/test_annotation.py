from types import SimpleNamespace

import av
import numpy as np
import pytest

from classpulse.analytics.counting.recording import CountedPerson
from classpulse.analytics.reporting.summary import format_label
from classpulse.recordings.annotation import format_caption, write_annotated_video
from classpulse.schemas.pipeline.skeleton import TrackedFrame
from classpulse.video.frames import Frame


def create_person(behavior, prediction):
    role = "student" if behavior else "teacher"
    return CountedPerson(0, 0, (0, 0, 1, 1), behavior, role, prediction, ())


def test_caption_shows_counted_behaviors_and_not_raw_predictions():
    people = [
        create_person("other", "sleeping"),
        create_person("raising_hand", "other"),
        create_person(None, "standing"),
    ]
    behaviors = ["raising_hand", "sleeping", "standing"]
    span = SimpleNamespace(
        is_covered=True, student_count=2, behaviors=behaviors, list_people=lambda: people
    )
    assert format_caption(75.8, span) == (
        f"1:15 | Students: 2 | Left out as teacher: 1 | {format_label('raising_hand')}: 1"
    )


def test_caption_of_an_unusable_image_has_no_head_count():
    span = SimpleNamespace(is_covered=False, flags=["scene_cut", "image_dark"])
    assert format_caption(3, span) == "0:03 | Not counted | Image dark"


@pytest.mark.parametrize(
    ("transform", "size", "expected"),
    [
        ((0, 1.0), (64, 32), [[1, 0], [0, 0]]),
        ((90, 1.0), (32, 64), [[0, 1], [0, 0]]),
        ((180, 2.0), (128, 32), [[0, 0], [0, 1]]),
    ],
)
def test_source_frames_are_drawn_with_the_inferred_transform(tmp_path, transform, size, expected):
    image = np.zeros((32, 64, 3), np.uint8)
    image[:16, :32] = 255
    arrays = np.empty(0, np.int64), np.empty((0, 4)), np.empty((0, 17, 3))
    frame, path = TrackedFrame(0, size, *arrays, transform=transform), tmp_path / "annotated.mp4"
    write_annotated_video(path, [frame], [], fps=5, offset=0, source_frames=[Frame(0, image)])
    with av.open(path) as container:
        gray = next(container.decode(video=0)).to_ndarray(format="gray")
    height, width = gray.shape
    quadrant_centers = gray[height // 4 :: height // 2, width // 4 :: width // 2]
    assert (quadrant_centers > 128).tolist() == expected
