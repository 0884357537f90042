import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from classpulse.models.appearance import MAX_PERSON_PIXELS
from classpulse.perception.scheduling.region_of_interest import RegionScheduler
from classpulse.video.frames import Frame
from tests.perception.builders import make_detections

SQUARES = st.tuples(st.integers(0, 1900), st.integers(0, 1060), st.integers(10, 900))


@given(st.lists(SQUARES, min_size=1, max_size=8))
def test_the_roi_contains_every_box_and_costs_no_more_than_the_full_frame(squares):
    frame = Frame(0, np.zeros((1080, 1920, 3), np.uint8))
    boxes = np.float32([(x, y, min(x + side, 1920), min(y + side, 1080)) for x, y, side in squares])
    scheduler = RegionScheduler((1920, 1080), 1280)
    scheduler.update_region(0, make_detections(boxes))
    roi, full_frame = scheduler.build_roi_input(frame), scheduler.build_full_frame_input(frame)
    assert (boxes[:, :2] >= roi.region[:2]).all() and (boxes[:, 2:] <= roi.region[2:]).all()
    assert roi.render_image().size <= 1.05 * full_frame.render_image().size


def compute_roi(base_box, close_range_box):
    """Return the ROI after a full-frame pass that detects one box at each of its scales."""
    scheduler = RegionScheduler((1280, 720), 1280)
    frame = Frame(0, np.zeros((720, 1280, 3), np.uint8))
    assert [item.scale for item in scheduler.claim_full_frame_pass(frame, None)] == [1, 0.4]
    scheduler.update_from_full_frame_pass(0, *map(make_detections, (base_box, close_range_box)))
    return scheduler.build_roi_input(frame)


def test_the_roi_zooms_out_for_a_wide_person_detected_only_in_part_at_the_base_scale():
    roi = compute_roi(base_box=[500, 300, 600, 400], close_range_box=[300, 290, 800, 450])
    assert 500 * roi.scale <= MAX_PERSON_PIXELS
    assert roi.region[0] < 300 and roi.region[2] > 800


def test_a_tall_person_does_not_trigger_the_close_range_zoom():
    roi = compute_roi(base_box=[500, 0, 700, 700], close_range_box=[500, 0, 700, 700])
    assert roi.scale == 0.6


def test_close_range_detections_of_normal_width_are_ignored():
    roi = compute_roi(base_box=[500, 300, 600, 400], close_range_box=[1000, 300, 1200, 500])
    assert roi.scale > 1 and roi.region[2] < 1000
