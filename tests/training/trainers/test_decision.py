import numpy as np
import pytest

from classpulse.models.card import Card, CropArchitecture
from classpulse.models.decision import INPUT_NAMES, compute_logits
from classpulse.training.trainers.decision import (
    HeldOutScores,
    fit_decisions,
    fit_fold_decisions,
)

LABELS = ["raising_hand", "using_phone", "other"]


def make_fold(seed, crop_signal=3):
    """The crop scores are informative, the skeleton's weakly so, and the head's are noise."""
    rng = np.random.default_rng(seed)
    truth = np.eye(3, dtype=bool)[rng.choice(3, 8000, p=[0.15, 0.15, 0.7])]
    inputs = np.zeros((*truth.shape, len(INPUT_NAMES)), np.float32)
    inputs[..., INPUT_NAMES.index("bias")] = 1
    for name, signal in {"crop": crop_signal, "skeleton": 1, "appearance": 0}.items():
        inputs[:, :2, INPUT_NAMES.index(name)] = rng.normal(signal * truth[:, :2])
    return HeldOutScores(inputs, np.ones(len(truth), bool), truth, None, None, [])


@pytest.mark.parametrize("crop_classifier", [None, CropArchitecture()])
def test_thresholds_give_each_behavior_its_false_positive_rate(crop_classifier):
    card, fold = (
        Card(labels=LABELS, with_appearance={}, crop_classifier=crop_classifier),
        make_fold(0),
    )
    fit_decisions(card, [fold])
    for decision in (card.with_appearance, card.without_appearance):
        logits = compute_logits(decision, LABELS, fold.inputs)[fold.allowed[:, 2]]
        assert (logits[:, :2] > 0).mean(0).tolist() == pytest.approx([0.01, 0.006], abs=0.0005)


def test_weights_follow_how_informative_each_input_is():
    card = Card(labels=LABELS, with_appearance={}, crop_classifier=CropArchitecture())
    fit_decisions(card, [make_fold(0)])
    weights = card.with_appearance["raising_hand"]
    assert weights["crop"] > 1.5
    assert abs(weights["appearance"]) < 0.2


def test_a_folds_decision_does_not_depend_on_its_held_out_people():
    decisions = []
    for first_fold in (make_fold(0), make_fold(1, crop_signal=0)):
        cards = [
            Card(labels=LABELS, with_appearance={}, crop_classifier=CropArchitecture())
            for _ in range(2)
        ]
        fit_fold_decisions(cards, [first_fold, make_fold(2)])
        decisions.append([card.with_appearance for card in cards])
    assert decisions[0][0] == decisions[1][0]
    assert decisions[0][1] != decisions[1][1]
