"""Fits the decision weights and thresholds, and measures F1, on held-out people."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from sklearn.metrics import f1_score
from torch import Tensor

from classpulse.models.blend import Decision, DecisionInput, blend_scores
from classpulse.models.card import Card
from classpulse.models.companions import compute_activity_scores
from classpulse.models.decision import (
    INPUT_NAMES,
    build_decision_inputs,
    compute_logits,
    to_weight_matrix,
)
from classpulse.models.recognizer import Recognizer
from classpulse.schemas.behaviors import RAISING_HAND, SLEEPING, USING_PHONE
from classpulse.schemas.boxes import compute_box_sizes
from classpulse.schemas.pipeline.messages import FEATURES
from classpulse.training.data.dataset import Dataset, HeldOut
from classpulse.training.data.examples import merge_unreadable_classes
from classpulse.training.data.footage import Person
from classpulse.training.data.observations import Observations, match_labels
from classpulse.training.trainers.losses import compute_cross_entropy, get_primary_classes

LEARNT_INPUTS: tuple[DecisionInput, ...] = (
    *("size", "skeleton", "appearance", "crop", "class_rate", "neighbor"),
)
PRIOR_WEIGHTS: dict[DecisionInput, float] = {"skeleton": 0.2, "appearance": 0.3, "crop": 0.6}
PRIOR_STRENGTH = 20.0
"""Pulls the learnt weights towards PRIOR_WEIGHTS, where a class with few examples stays."""
DEFAULT_APPEARANCE_WEIGHT = 0.5
APPEARANCE_WEIGHTS = {RAISING_HAND: 0.7, SLEEPING: 0.65, USING_PHONE: 0.45}
"""Joints are unreliable in a crowd and on a desk; the appearance head confuses books and phones."""
SIZE_WEIGHTS = {RAISING_HAND: 1.0}
"""On a small, blurred person any pale region near the head resembles a hand."""
DEFAULT_FALSE_POSITIVE_RATE = 0.01
FALSE_POSITIVE_RATES = {USING_PHONE: 0.006, SLEEPING: 0.007}
"""The fraction of `other` that may be predicted as a behaviour. These two errors last longest."""
MIN_THRESHOLD = 0.6
_NO_CLASS = -1
_BIAS_COLUMN = INPUT_NAMES.index("bias")


@dataclass(frozen=True)
class HeldOutScores:
    """One fold's decision inputs for its held-out people."""

    inputs: np.ndarray
    """(N, classes, INPUT_NAMES)."""
    has_appearance: np.ndarray
    allowed: np.ndarray
    activities: np.ndarray
    """(N, 2): the indices of the labelled activity (-1 if none) and of the predicted one."""
    behaviors: list[str | None]
    """The publishers' labels; None where there is only a model label."""
    missed_people: list[Person]


@torch.no_grad()
def score_held_out(
    recognizer: Recognizer, dataset: Dataset, observations: Observations, held_out: HeldOut
) -> HeldOutScores:
    card, label_count = recognizer.card, len(recognizer.card.labels)
    inputs, has_appearance, sizes, activities, people, missed_people = [], [], [], [], [], []
    for index, messages in observations.items():
        item = dataset.footage[index]
        messages = messages[-1:] if item.kind == "still" else messages
        all_matches = match_labels(item, messages, held_out)
        for message_index, group in groupby(all_matches, lambda match: match.message_index):
            message, matches = messages[message_index], list(group)
            missed_people += [match.person for match in matches if match.row is None]
            people += [match.person for match in matches if match.row is not None]
            if not (rows := [match.row for match in matches if match.row is not None]):
                continue
            windows = torch.tensor(message.windows).float()
            uses_appearance = (
                card.with_appearance is not None and message.feature_format == card.feature_format
            )
            columns = slice(None if uses_appearance else FEATURES.start)
            message_inputs = build_decision_inputs(
                card, recognizer(windows).numpy(), message.windows[..., columns], message.boxes
            )
            inputs += list(message_inputs[rows])
            has_appearance += [uses_appearance] * len(rows)
            sizes += list(compute_box_sizes(message.boxes[rows]))
            if uses_appearance and card.activities:
                activities += compute_activity_scores(card, windows[rows]).argmax(1).tolist()
            else:
                activities += [_NO_CLASS] * len(rows)
    allowed = np.array([person.get_allowed_mask(card.labels) for person in people], bool)
    true_activities = [person.get_activity_index(card.activities) for person in people]
    return HeldOutScores(
        np.array(inputs, np.float32).reshape(-1, label_count, len(INPUT_NAMES)),
        np.array(has_appearance, bool),
        merge_unreadable_classes(allowed.reshape(-1, label_count), np.array(sizes), card),
        np.array([true_activities, activities], int).T,
        [person.behavior for person in people],
        missed_people,
    )


def fit_decisions(card: Card, folds: Sequence[HeldOutScores]) -> None:
    """Set both of the card's decisions from the held-out people of `folds`.

    With a crop classifier, the weights of the image scores are learnt. Otherwise they are fixed.
    """
    inputs = np.concatenate([fold.inputs for fold in folds])
    allowed = np.concatenate([fold.allowed for fold in folds])
    behaviors, has_rules = card.labels[:-1], card.architecture.plain_postures
    card.without_appearance = {label: blend_scores(label, 0, has_rules) for label in behaviors}
    _set_thresholds(card.without_appearance, card.labels, inputs, allowed)
    if card.with_appearance is None:
        return
    rows = np.concatenate([fold.has_appearance for fold in folds])
    if card.crop_classifier:
        card.with_appearance = _fit_weights(card.labels, inputs[rows], allowed[rows])
    else:
        card.with_appearance = {}
        for label in behaviors:
            weight = APPEARANCE_WEIGHTS.get(label, DEFAULT_APPEARANCE_WEIGHT)
            card.with_appearance[label] = blend_scores(label, weight, has_rules)
            card.with_appearance[label]["size"] = SIZE_WEIGHTS.get(label, 0)
    _set_thresholds(card.with_appearance, card.labels, inputs[rows], allowed[rows])


def fit_fold_decisions(cards: Sequence[Card], folds: Sequence[HeldOutScores]) -> None:
    """Fit each fold's decisions on the other folds, so that its held-out people remain unseen."""
    for index, card in enumerate(cards):
        fit_decisions(card, [*folds[:index], *folds[index + 1 :]])


def _fit_weights(labels: list[str], inputs: np.ndarray, allowed: np.ndarray) -> Decision:
    """Multinomial logistic regression in which any allowed class is correct."""
    behaviors = labels[:-1]
    ones: dict[DecisionInput, float] = dict.fromkeys(("bias", *LEARNT_INPUTS), 1.0)
    mask = to_weight_matrix(dict.fromkeys(behaviors, ones), labels)
    prior = torch.tensor(to_weight_matrix(dict.fromkeys(behaviors, PRIOR_WEIGHTS), labels))
    strengths = torch.full((len(INPUT_NAMES),), PRIOR_STRENGTH)
    strengths[_BIAS_COLUMN] = 0.1
    features, targets = torch.tensor(inputs * mask), torch.tensor(allowed)
    weights = prior.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        penalty = (strengths * (weights - prior) ** 2).sum() / len(features)
        loss = compute_cross_entropy((features * weights).sum(2), targets) + penalty
        loss.backward()
        return loss

    if len(features):
        optimizer.step(compute_loss)
    return {
        label: {name: round(row[INPUT_NAMES.index(name)], 4) for name in LEARNT_INPUTS}
        for label, row in zip(behaviors, weights.tolist(), strict=False)
    }


def _set_thresholds(
    decision: Decision, labels: list[str], inputs: np.ndarray, allowed: np.ndarray
) -> None:
    """Set each behaviour's bias from its false positive rate on `other` alone.

    Labelled data sets have far less `other` than a real lesson, so a threshold tuned on F1 would
    not transfer. This also works for a class with few examples.
    """
    margins = compute_logits(decision, labels, inputs)
    for column, label in enumerate(labels[:-1]):
        negatives = margins[allowed[:, -1] & ~allowed[:, column], column]
        rate = FALSE_POSITIVE_RATES.get(label, DEFAULT_FALSE_POSITIVE_RATE)
        threshold = float(np.quantile(negatives, 1 - rate)) if len(negatives) else 0
        decision[label]["bias"] = -max(threshold, MIN_THRESHOLD)


def compute_held_out_f1(cards: Sequence[Card], folds: Sequence[HeldOutScores]) -> dict[str, float]:
    """Return F1 per class of a companion, or per activity of the main model.

    A missed person is a false negative. Classes without a labelled example are omitted.
    """
    card = cards[0]
    is_main = card.task == "behavior"
    names = card.activities if is_main else card.labels[:-1]
    pairs: list[Sequence[int]] = []
    for fold_card, fold in zip(cards, folds, strict=True):
        pairs += _pair_truth_with_prediction(fold_card, fold).tolist()
        missed = (person.activity if is_main else person.behavior for person in fold.missed_people)
        pairs += [(names.index(name), _NO_CLASS) for name in missed if name in names]
    truths, predictions = np.array(pairs, int).reshape(-1, 2).T
    classes = [index for index in range(len(names)) if index in truths]
    if not classes:
        return {}
    scores = f1_score(truths, predictions, labels=classes, average=None).tolist()
    return {names[index]: round(score, 3) for index, score in zip(classes, scores, strict=True)}


def compute_held_out_recall(
    cards: Sequence[Card], folds: Sequence[HeldOutScores]
) -> dict[str, float]:
    """Return the recall of each labelled behaviour. A missed person is a miss."""
    labelled: Counter[str | None] = Counter()
    recalled: Counter[str | None] = Counter()
    for card, fold in zip(cards, folds, strict=True):
        decision = card.with_appearance or card.without_appearance
        predictions = compute_logits(decision, card.labels, fold.inputs).argmax(axis=1)
        labelled.update([*fold.behaviors, *(person.behavior for person in fold.missed_people)])
        recalled.update(
            behavior
            for behavior, prediction in zip(fold.behaviors, predictions.tolist(), strict=True)
            if behavior == card.labels[prediction]
        )
    behaviors = [label for label in cards[0].labels[:-1] if labelled[label]]
    return {label: round(recalled[label] / labelled[label], 3) for label in behaviors}


def _pair_truth_with_prediction(card: Card, fold: HeldOutScores) -> np.ndarray:
    """Return (N, 2): the true and the predicted index of each scored person."""
    decision = card.with_appearance or card.without_appearance
    predictions = compute_logits(decision, card.labels, fold.inputs).argmax(axis=1)
    if card.task == "behavior":
        truths, activities = fold.activities.T
        is_other = predictions == len(card.labels) - 1
        return np.column_stack([truths, np.where(is_other, activities, _NO_CLASS)])[truths >= 0]
    truths = get_primary_classes(fold.allowed)
    is_allowed = fold.allowed[np.arange(len(predictions)), predictions]
    is_scored = np.array(fold.behaviors, bool)
    return np.column_stack([truths, np.where(is_allowed, truths, predictions)])[is_scored]
