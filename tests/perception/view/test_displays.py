"""Screens and posters, with given boxes instead of the detector's."""

import json

import cv2
import numpy as np
import pytest

from classpulse.perception.scheduling.scene_cuts import GRAYSCALE_SIZE
from classpulse.perception.view.displays import DisplayFilter
from classpulse.video.frames import Frame
from tests.perception.builders import make_detections
from tests.perception.view.images import create_room_image

DEPICTED, IN_FRONT, ELSEWHERE = [220, 60, 260, 130], [290, 90, 330, 230], [40, 150, 90, 240]
LEVEL = [[200, 40], [350, 40], [350, 140], [200, 140]]
OBLIQUE = [[200, 30], [350, 45], [352, 140], [203, 150]]


def draw_screen(background, corners, seed=1):
    mask = cv2.fillConvexPoly(np.zeros_like(background), np.int32(corners), 1)
    image = np.where(mask, create_room_image(seed), background)
    return cv2.polylines(image, [np.int32(corners)], True, 5, 4, cv2.LINE_AA)


def filter_boxes(display_filter, t, image, boxes, size=GRAYSCALE_SIZE):
    kept = display_filter.remove_depicted_people(t, image, size, make_detections(boxes))
    return kept.boxes.tolist()


@pytest.mark.parametrize("corners", [LEVEL, OBLIQUE])
def test_only_people_inside_a_screen_are_removed_while_its_content_changes(corners):
    display_filter = DisplayFilter()
    for step in range(3):
        image = draw_screen(create_room_image(), corners, seed=step + 1)
        kept = filter_boxes(display_filter, step / 5, image, [DEPICTED, IN_FRONT, ELSEWHERE])
        assert kept == [IN_FRONT, ELSEWHERE]


def test_a_person_who_hides_the_bottom_edge_is_kept_even_if_the_box_is_inside():
    display_filter, image = DisplayFilter(), draw_screen(create_room_image(), LEVEL)
    assert filter_boxes(display_filter, 0, image, [DEPICTED]) == []
    image[60:220, 218:262] = 70
    assert filter_boxes(display_filter, 0.2, image, [DEPICTED]) == [DEPICTED]


def test_video_on_a_plain_background_is_the_room():
    image = draw_screen(np.full(GRAYSCALE_SIZE[::-1], 114, np.uint8), LEVEL)
    assert filter_boxes(DisplayFilter(), 0, image, [DEPICTED]) == [DEPICTED]


def test_no_labelled_student_of_real_rooms_is_removed(real_data):
    labels = json.loads((real_data / "stills/labels.json").read_text())
    for entry in labels["images"][7::40]:
        boxes = [item["bbox"] for item in labels["annotations"] if item["image_id"] == entry["id"]]
        boxes = [[x, y, x + width, y + height] for x, y, width, height in boxes]
        (path,) = (real_data / "stills").glob(f"**/{entry['file_name']}")
        frame = Frame(0, cv2.imread(str(path)))
        image = frame.to_grayscale(GRAYSCALE_SIZE)
        assert len(filter_boxes(DisplayFilter(), 0, image, boxes, frame.size)) == len(boxes), path
