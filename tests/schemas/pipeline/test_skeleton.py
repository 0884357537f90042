import numpy as np
import pytest

from classpulse.schemas.pipeline.skeleton import TrackedFrame

FEATURES = np.ones((1, 126), np.float32)


def make_frame(**features):
    return TrackedFrame(0, (8, 8), np.arange(1), np.ones((1, 4)), np.ones((1, 17, 3)), **features)


@pytest.mark.parametrize("kind", ["appearance_scores", "hand_joints"])
def test_feature_kind_names_the_field_that_is_set(kind):
    frame = make_frame(**{kind: FEATURES})
    assert frame.feature_kind == kind
    assert frame.features is FEATURES


def test_frame_has_no_features_by_default():
    assert (make_frame().feature_kind, make_frame().features) == ("none", None)


def test_frame_with_both_kinds_of_features_is_rejected():
    with pytest.raises(ValueError, match="mutually exclusive"):
        make_frame(appearance_scores=FEATURES, hand_joints=FEATURES)
