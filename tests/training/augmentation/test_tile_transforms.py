import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from classpulse.training.augmentation.tile_transforms import crop_tile


@given(st.integers(0, 10_000))
def test_transformed_box_still_covers_its_person(seed):
    image, boxes = np.zeros((400, 600, 3), np.uint8), np.float32([[300, 150, 360, 240]])
    image[150:240, 300:360] = 255
    tile = crop_tile(image, boxes, boxes[0], np.random.default_rng(seed))
    left, top, right, bottom = tile.boxes[0].astype(int)
    assert 0 <= min(left, top) < max(right, bottom) <= 256
    assert (tile.image[top:bottom, left:right].mean(axis=2) > 100).mean() > 0.75
