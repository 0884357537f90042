from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from classpulse.models.card import Card, CropArchitecture
from classpulse.models.crop_classifier import CropClassifier
from classpulse.models.recognizer import Recognizer
from classpulse.perception.crop_backends import open_crop_scorer
from classpulse.perception.crops import (
    CascadeConfig,
    CropCascade,
    compute_crop_squares,
    compute_patch_coverage,
    render_square,
)
from classpulse.perception.detection.detector_input import PADDING_VALUE
from classpulse.schemas.settings import Settings
from classpulse.video.frames import Frame
from tests.media import create_people_image
from tests.perception.builders import make_detections

CONFIG = CascadeConfig()
CERTAIN, UNCERTAIN = np.log([0.01, 0.99]), np.log([0.5, 0.5])


class RecordingScorer:
    """Records the time of each crop. It sees `other`, and a person unless the crop is black."""

    card = Card(labels=["raising_hand", "other"], crop_classifier=CropArchitecture())

    def __init__(self):
        self.t, self.crop_times = 0, []

    def compute_logits(self, images, coverage):
        self.crop_times += [self.t] * len(images)
        return np.float32([[-6, 0, 8 if image.any() else -8] for image in images])


def run_cascade(seconds, head_scores, draw_frame=lambda t: 100, person_count=1):
    """Return the crop times, and the last frame's track ids and detections."""
    cascade, scorer = CropCascade(), RecordingScorer()
    tracked = make_detections([[40, 40, 100, 100]] * person_count)
    tracked = replace(tracked, appearance_scores=np.float32([head_scores] * person_count))
    for step in range(round(5 * seconds)):
        scorer.t = step / 5
        image = np.empty((140, 140, 3), np.uint8)
        image[:] = draw_frame(scorer.t)
        result = cascade.add_crop_scores(
            scorer, Frame(scorer.t, image), np.arange(person_count), tracked
        )
    return scorer.crop_times, *result


def draw_arm_from(start):
    def draw_frame(t):
        image = np.full((140, 140, 3), 100, np.uint8)
        image[35:70, 45:60] += 80 * (t >= start)
        return image

    return draw_frame


def test_an_unchanged_person_is_scored_again_only_when_the_result_expires():
    assert run_cascade(25, CERTAIN)[0] == [0, CONFIG.max_age_seconds]
    assert run_cascade(5, UNCERTAIN)[0] == [0, CONFIG.refresh_seconds]


def test_a_change_is_scored_at_once_if_the_head_is_uncertain_and_later_otherwise():
    assert run_cascade(3, UNCERTAIN, draw_arm_from(2))[0] == [0, 2]
    assert run_cascade(6, CERTAIN, draw_arm_from(2))[0] == [0, CONFIG.refresh_seconds]


def test_a_change_of_exposure_is_not_a_change_of_the_person():
    assert run_cascade(3, UNCERTAIN, lambda t: 100 + 60 * (t >= 1))[0] == [0]


def test_new_people_are_spread_over_frames_and_have_the_heads_scores_meanwhile():
    limit = CONFIG.max_crops_per_frame
    crop_times, _, scored = run_cascade(0.4, UNCERTAIN, person_count=2 * limit + 1)
    assert crop_times == [0] * limit + [0.2] * limit
    assert scored.appearance_scores[-1] == pytest.approx(np.tile(UNCERTAIN, 2))
    assert scored.appearance_scores[0, 2] < -5


def test_a_track_that_is_not_a_person_is_hidden_until_a_person_is_seen_there():
    assert not len(run_cascade(1, CERTAIN, lambda t: 0)[1])
    assert len(run_cascade(9, CERTAIN, lambda t: 100 * (t > 1))[1]) == 1


def test_a_square_beyond_the_frame_is_padded():
    frame = Frame(0, np.full((100, 100, 3), 7, np.uint8))
    image = render_square(frame, np.float32([-50, 50, 50, 150]), 20)
    assert (image[:10, 10:] == 7).all()
    assert (image[10:] == PADDING_VALUE).all()
    assert (image[:, :10] == PADDING_VALUE).all()


@given(st.floats(5, 300), st.floats(0.3, 1.5))
def test_patch_coverage_sums_to_the_area_of_the_box(width, aspect):
    boxes = np.float32([[10, 20, 10 + width, 20 + aspect * width]])
    squares = compute_crop_squares(boxes, 1.3)
    expected = aspect * width**2 / (squares[0, 2] - squares[0, 0]) ** 2
    assert compute_patch_coverage(boxes, squares, 8).mean() == pytest.approx(expected, rel=1e-3)


def test_both_backends_give_the_scores_of_the_uncompressed_network(tmp_path):
    torch.manual_seed(0)
    card = RecordingScorer.card
    network = CropClassifier(card.crop_classifier, card.appearance_column_count).eval()
    for parameter in network.parameters():
        parameter.data.normal_(0, 0.03 if parameter.ndim > 1 else 0.5)
    recognizer = Recognizer(card)
    recognizer.crop_weights = network.compress_weights()
    recognizer.save(model_path := tmp_path / "model.safetensors")

    frame = Frame(0, create_people_image())
    boxes = np.float32([[70, 110, 240, 610], [300, 620, 400, 710]])
    squares = compute_crop_squares(boxes, card.crop_classifier.context)
    images = np.stack([render_square(frame, box, 112) for box in squares]).transpose(0, 3, 1, 2)
    inputs = (images.copy(), compute_patch_coverage(boxes, squares, 8))
    expected = network(*map(torch.from_numpy, inputs)).detach().numpy()
    assert np.abs(expected[0] - expected[1]).max() > 0.05
    for openvino in (True, False):
        scorer = open_crop_scorer(Settings(model=model_path, cache_dir=tmp_path, openvino=openvino))
        np.testing.assert_allclose(scorer.compute_logits(*inputs), expected, atol=0.04)
