import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from classpulse.training.augmentation.arms import paint_arm


@given(st.integers(0, 10_000), st.booleans(), st.sampled_from([0, 200]))
def test_only_a_raised_arm_reaches_head_height(seed, raised, left):
    image = np.zeros((400, 500, 3), np.uint8)
    image[150:300, left : left + 100] = 200
    original = image.copy()
    box = np.float32([left, 150, left + 100, 300])
    expanded_box = paint_arm(image, box, np.random.default_rng(seed), raised=raised)
    assert (expanded_box[:2] <= box[:2]).all() and (expanded_box[2:] >= box[2:]).all()
    painted_rows = np.flatnonzero((image != original).any(axis=(1, 2)))
    if left:
        assert painted_rows.min() < 185 if raised else painted_rows.min() > 150
