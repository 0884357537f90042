"""Fits an adaptation's heads to answers, and keeps those that cross-validation supports."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from classpulse.schemas.pipeline.adaptation import AdaptedHead

MIN_CLASS_COUNT = 5
"""A head needs this many answers with its behaviour, and as many without."""
MIN_F1_GAIN = 0.02
_MIN_GAIN_CONFIDENCE = 0.9
"""The share of bootstrap samples in which the cross-validated F1 must exceed the model's."""
_FOLD_COUNT = 5
_BOOTSTRAP_COUNT = 500
_RIDGE_STRENGTHS = (1, 4, 16, 64)
"""Prior precisions of the standardised weights. Each fit selects one by marginal likelihood."""
_BIAS_STRENGTH = 0.1
_THRESHOLD_LOGIT = -0.4
"""The log odds at which a head predicts its behaviour. F1 is best at a probability of F1 / 2."""
_MAX_NEWTON_STEPS = 30


@dataclass(frozen=True)
class Examples:
    """N answered student-seconds, in time order within each lesson."""

    inputs: np.ndarray
    """(N, inputs): see `build_adaptation_inputs`. The first columns are the model's margins."""
    targets: np.ndarray
    """(N,) indices in the labels."""
    weights: np.ndarray
    """(N,): proportional to the student-seconds that each represents."""
    readable: np.ndarray
    """(N, behaviours) bool."""


@dataclass(frozen=True)
class BehaviorFit:
    behavior: str
    positive_count: int
    f1_before: float | None
    f1_after: float | None
    """Cross-validated. Both are None with fewer than MIN_CLASS_COUNT answers of either kind."""
    head: AdaptedHead | None
    """None unless it helped."""


def fit_heads(examples: Examples, behaviors: Sequence[str]) -> list[BehaviorFit]:
    """Add heads one at a time, each only if it helps its behaviour and harms no other."""
    margins = np.where(examples.readable, examples.inputs[:, : len(behaviors)], -np.inf)
    resamples = np.random.default_rng(0).poisson(size=(_BOOTSTRAP_COUNT, len(margins)))
    weights = np.vstack([examples.weights, examples.weights * resamples])
    baseline = current = compute_f1(margins, examples, weights)
    fits = []
    for column, behavior in enumerate(behaviors):
        rows = examples.readable[:, column]
        inputs, targets = examples.inputs[rows], examples.targets[rows] == column
        positive_count = int(targets.sum())
        if min(positive_count, len(targets) - positive_count) < MIN_CLASS_COUNT:
            fits.append(BehaviorFit(behavior, positive_count, None, None, None))
            continue
        candidate = margins.copy()
        candidate[rows, column] = _predict_out_of_fold(inputs, targets, column)
        f1 = compute_f1(candidate, examples, weights)
        gains = f1 - current
        before, after = round(float(baseline[0, column]), 3), round(float(f1[0, column]), 3)
        head = None
        if (
            gains[0, column] >= MIN_F1_GAIN
            and (gains[1:, column] > 0).mean() >= _MIN_GAIN_CONFIDENCE
            and (f1[0] - baseline[0]).min() > -MIN_F1_GAIN
        ):
            *coefficients, bias = _fit_head(inputs, targets, column).round(4).tolist()
            head = AdaptedHead(weights=coefficients, bias=bias, f1_before=before, f1_after=after)
            margins, current = candidate, f1
        fits.append(BehaviorFit(behavior, positive_count, before, after, head))
    return fits


def compute_f1(margins: np.ndarray, examples: Examples, weights: np.ndarray) -> np.ndarray:
    """Return (..., behaviours) for `weights` (..., N). `margins` is -inf where unreadable."""
    is_predicted = (margins > 0) & (margins == margins.max(axis=1, keepdims=True))
    is_true = (examples.targets[:, None] == np.arange(margins.shape[1])) & examples.readable
    totals = weights @ is_predicted + weights @ is_true
    return 2 * (weights @ (is_predicted & is_true)) / np.maximum(totals, 1e-12)


def _predict_out_of_fold(inputs: np.ndarray, targets: np.ndarray, column: int) -> np.ndarray:
    """Folds are consecutive in time, because neighbouring seconds are near-duplicates."""
    folds = np.arange(len(targets)) * _FOLD_COUNT // len(targets)
    margins = np.zeros(len(targets))
    for fold in range(_FOLD_COUNT):
        head = _fit_head(inputs[folds != fold], targets[folds != fold], column)
        margins[folds == fold] = inputs[folds == fold] @ head[:-1] + head[-1]
    return margins


def _fit_head(inputs: np.ndarray, targets: np.ndarray, column: int) -> np.ndarray:
    """Return weights and a bias: a logistic regression that shrinks to the margin in `column`.

    It is unweighted: the sample is selected by score, which leaves P(target | inputs) unchanged.
    """
    inputs = inputs.astype(float)
    means, scales = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 0.05)
    features = np.column_stack([(inputs - means) / scales, np.ones(len(inputs))])
    solutions = [
        _maximize_posterior(
            features,
            targets,
            inputs[:, column],
            np.array([strength] * len(means) + [_BIAS_STRENGTH]),
        )
        for strength in _RIDGE_STRENGTHS
    ]
    _, coefficients = max(solutions, key=lambda solution: solution[0])
    weights = coefficients[:-1] / scales
    bias = coefficients[-1] - weights @ means - _THRESHOLD_LOGIT
    weights[column] += 1
    return np.append(weights, bias)


def _maximize_posterior(
    features: np.ndarray, targets: np.ndarray, offsets: np.ndarray, strengths: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return Laplace's log marginal likelihood and the coefficients, by damped Newton steps.

    scikit-learn's logistic regression takes no offsets.
    """

    def compute_loss(coefficients: np.ndarray) -> float:
        logits = offsets + features @ coefficients
        return (np.logaddexp(0, logits) - targets * logits).sum() + strengths @ coefficients**2 / 2

    coefficients = np.zeros(len(strengths))
    loss = compute_loss(coefficients)
    for _ in range(_MAX_NEWTON_STEPS):
        probabilities = expit(offsets + features @ coefficients)
        gradient = features.T @ (probabilities - targets) + strengths * coefficients
        hessian = (features.T * probabilities * (1 - probabilities)) @ features + np.diag(strengths)
        step = np.linalg.solve(hessian, gradient)
        if gradient @ step < 1e-4:
            break
        while (new_loss := compute_loss(coefficients - step)) > loss:
            step /= 2
        coefficients, loss = coefficients - step, new_loss
    return -loss + (np.log(strengths).sum() - np.linalg.slogdet(hessian)[1]) / 2, coefficients
