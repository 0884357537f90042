import json
import os
import pickle

import cv2
import numpy as np
import pytest

from classpulse.schemas.errors import ClasspulseError
from classpulse.training.data.formats.common import ReadOptions
from classpulse.training.data.formats.pyskl import read_skeleton_frames
from classpulse.training.data.formats.sources import list_classes, read_source
from tests.media import write_numbered_clip


def write_image(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.zeros((100, 200, 3), np.uint8))


def write_video(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_numbered_clip(path, seconds=1, fps=10)


def read_labels(path, **options):
    footage = read_source(path, ReadOptions(**options))
    return [
        (item.group, frame, person.behavior, person.box and tuple(round(v, 3) for v in person.box))
        for item in footage
        for frame, people in item.people.items()
        for person in people
    ]


def write_coco(directory, **overrides):
    write_image(directory / "images" / "a.jpg")
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg", "room": "4b"}],
        "categories": [{"id": 3, "name": "Raising Hand"}, {"id": 4, "name": "reading"}],
        "annotations": [
            {"image_id": 1, "category_id": 3, "bbox": [20, 10, 40, 50]} | overrides,
            {"image_id": 1, "category_id": 4, "bbox": [100, 10, 40, 50]},
        ],
    }
    (directory / "labels.json").write_text(json.dumps(coco))


def test_coco_and_yolo_give_the_same_boxes(tmp_path):
    write_coco(tmp_path / "coco")
    write_image(tmp_path / "yolo/images/4b/a.jpg")
    (tmp_path / "yolo/labels/4b").mkdir(parents=True)
    (tmp_path / "yolo/labels/4b/a.txt").write_text("0 0.2 0.35 0.2 0.5\n\n1 0.6 0.35 0.2 0.5\n")
    (tmp_path / "yolo/data.yaml").write_text("names: [raising-hand, Reading]")
    expected = [
        ("4b", 0, "raising_hand", (20, 10, 60, 60)),
        ("4b", 0, "reading", (100, 10, 140, 60)),
    ]
    assert read_labels(tmp_path / "coco") == read_labels(tmp_path / "yolo") == expected


def test_classes_are_renamed_and_the_rest_become_other(tmp_path):
    write_coco(tmp_path)
    options = ReadOptions({"raising_hand": "hand"}, ("hand",))
    assert list_classes(read_source(tmp_path, options), options) == ["hand", "other"]
    options = ReadOptions(classes=("sleeping",))
    with pytest.raises(ClasspulseError, match=r"No example of sleeping.*Raising Hand, reading"):
        list_classes(read_source(tmp_path, options), options)


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"bbox": [1, 1, 0, 5]}, "invalid box"),
        ({"category_id": 9}, "annotation 0"),
        ({"bbox": 1}, "bbox"),
    ],
)
def test_error_identifies_an_invalid_coco_annotation(tmp_path, overrides, expected_message):
    write_coco(tmp_path, **overrides)
    with pytest.raises(ClasspulseError, match=expected_message):
        read_labels(tmp_path)


@pytest.mark.parametrize(
    "table",
    [
        None,
        "file,behavior,group\nSleeping/anna/1.mp4,sleeping,anna\n",
        "\ufeffClips\r\nGroup;File;Behaviour\r\n;;\r\nAnna; Sleeping\\anna\\1.mp4 ;SLEEPING\r\n",
    ],
)
def test_clips_are_read_from_directories_or_from_a_list(tmp_path, table):
    write_video(tmp_path / "Sleeping/anna/1.mp4")
    if table:
        (tmp_path / "labels.csv").write_bytes(table.encode())
    assert read_labels(tmp_path) == [("anna", 0, "sleeping", None)]


@pytest.mark.parametrize(
    "rows",
    [
        "1 7 10 20 30.5 40\n2 7 10 20 30.5 40",
        "0,7,10,20,30.5,40,1,-1\r\n1,7,10,20,30.5,40,1,-1\r\n",
        "frame;id;x;y;w;h\n1;7;10;20;30,5;40\n\n2;7;10;20;30,5;40\n",
        "1, 7, 10, 20, 30.5, 40\n2\t7\t10\t20\t30.5\t40",
    ],
)
def test_tube_rows_accept_any_separator_and_first_frame_number(tmp_path, rows):
    write_video(tmp_path / "monday/video.mp4")
    (tmp_path / "monday/Using phone.txt").write_text(rows)
    assert read_labels(tmp_path) == [
        ("monday", n, "using_phone", (10, 20, 40.5, 60)) for n in (0, 1)
    ]
    assert read_source(tmp_path, ReadOptions())[0].fps == 10


def test_tubes_on_a_frame_directory_require_fps_and_complete_rows(tmp_path):
    for number in range(1, 12):
        write_image(tmp_path / f"frames/{number}.jpg")
    (tmp_path / "sleeping.txt").write_text("1 1 5 5 20 20")
    with pytest.raises(ClasspulseError, match="--fps"):
        read_labels(tmp_path)
    (footage,) = read_source(tmp_path, ReadOptions(fps=10))
    assert [frame.t for frame in footage.read_frames(2)] == [0, 0.5, 1]
    (tmp_path / "sleeping.txt").write_text("1 1 5 5 20 20\n2 1 5 5 20")
    with pytest.raises(ClasspulseError, match="line 2"):
        read_labels(tmp_path, fps=10)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_numeric_pyskl_labels_index_the_class_list(tmp_path, protocol):
    keypoint = np.random.default_rng(0).uniform(0, 99, (1, 30, 17, 2)).astype(np.float16)
    item = {"label": np.int64(1), "keypoint": keypoint, "keypoint_score": np.ones((1, 30, 17))}
    (tmp_path / "set.pkl").write_bytes(pickle.dumps({"annotations": [item]}, protocol))
    with pytest.raises(ClasspulseError, match="--classes"):
        read_labels(tmp_path)
    assert read_labels(tmp_path, classes=("other", "waving")) == [("set", 0, "waving", None)]
    frames = list(read_skeleton_frames(read_source(tmp_path, ReadOptions({"1": "waving"}))[0]))
    np.testing.assert_array_equal([frame.keypoints[0, :, :2] for frame in frames], keypoint[0])


def test_a_pickle_cannot_run_code(tmp_path):
    class CreatesDirectory:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "created"),)

    (tmp_path / "set.pkl").write_bytes(pickle.dumps([CreatesDirectory()]))
    with pytest.raises(ClasspulseError, match=r"would run .*mkdir"):
        read_labels(tmp_path / "set.pkl")
    assert not (tmp_path / "created").exists()
