import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classpulse.models.card import Card, CropArchitecture
from classpulse.models.decision import INPUT_NAMES, build_decision_inputs, compute_logits
from classpulse.schemas.pipeline.messages import BOX, FEATURES, OBSERVED, WINDOW_FRAMES

LABELS = ["raising_hand", "other"]
CARD = Card(labels=LABELS, with_appearance={}, crop_classifier=CropArchitecture())


def build_inputs(hand_margins, spacing=300, card=CARD, skeleton_margin=0):
    """People of 80 px stand in a row. Every image score has the given margin over `other`."""
    count = len(hand_margins)
    windows = np.zeros((count, WINDOW_FRAMES, FEATURES.start + card.feature_format.column_count))
    windows[..., OBSERVED], windows[..., BOX] = 1, [0, 0, 0.1, 0.1]
    windows[..., FEATURES.start :: 2] = np.reshape(hand_margins, (count, 1, 1))
    boxes = np.float32([0, 0, 80, 80]) + np.outer(spacing * np.arange(count), [1, 0, 1, 0])
    skeleton_scores = np.tile(np.float32([skeleton_margin, 0]), (count, 1))
    return build_decision_inputs(card, skeleton_scores, windows, boxes)


def get_hand_input(name, *arguments, **options):
    return build_inputs(*arguments, **options)[:, 0, INPUT_NAMES.index(name)]


def test_the_class_rate_rises_with_the_number_of_other_raised_hands():
    with_none, with_some, with_all = (
        get_hand_input("class_rate", [0.5, *[3] * hand_count, *[-2] * (30 - hand_count)])[0]
        for hand_count in (0, 10, 30)
    )
    assert with_none < 0 < with_some < with_all


def test_a_person_alone_has_no_context():
    assert get_hand_input("class_rate", [5]) == pytest.approx([0], abs=1e-6)
    assert get_hand_input("neighbor", [5]) == [0]
    assert not len(build_inputs([]))


def test_an_arm_counts_against_the_adjacent_person_with_the_weaker_evidence():
    owner, neighbor = get_hand_input("neighbor", [4, 0], spacing=50)
    assert owner == 0
    assert neighbor > 0.4
    assert not get_hand_input("neighbor", [4, 0], spacing=300).any()


@given(st.floats(-9, 9), st.floats(-9, 9), st.floats(0.1, 1), st.floats(0, 3))
def test_a_version_1_card_keeps_its_blend(skeleton, appearance, weight, threshold):
    thresholds = {"raising_hand": threshold}
    calibration = {"cue_weight": 0.5, "cue_weights": {"raising_hand": weight}}
    card = Card.model_validate(
        {"version": 1, "labels": LABELS, "with_cue": calibration | {"thresholds": thresholds}}
    )
    inputs = build_inputs([appearance], card=card, skeleton_margin=skeleton)
    expected = (1 - weight) * skeleton + weight * appearance - threshold
    logits = compute_logits(card.with_appearance, LABELS, inputs)
    assert logits.tolist() == [pytest.approx([expected, 0], abs=1e-4)]
