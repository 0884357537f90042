"""Classification with several allowed classes per example. Equations are the STAGCN paper's."""

import numpy as np
import torch
from torch import Tensor


def get_primary_classes(allowed: np.ndarray) -> np.ndarray:
    """Return each example's last allowed class, which is `other` if that is allowed.

    `allowed`: (N, classes) bool.
    """
    return allowed.shape[1] - 1 - allowed[:, ::-1].argmax(axis=1)


def compute_class_weights(allowed: np.ndarray) -> np.ndarray:
    """Equations 34-35. `allowed`: (N, classes) bool, of the training split only."""
    counts = np.bincount(get_primary_classes(allowed), minlength=allowed.shape[1])
    return len(allowed) / (max(1, np.count_nonzero(counts)) * np.maximum(counts, 1))


def compute_cross_entropy(logits: Tensor, allowed: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """Equations 31 and 33, with `weights` (N,) per example. Any allowed class is correct."""
    log_probabilities = logits.float().log_softmax(1).masked_fill(~allowed, -torch.inf)
    return -(weights * log_probabilities.logsumexp(1)).mean()
