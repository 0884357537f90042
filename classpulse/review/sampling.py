"""A stratified sample of a lesson's student-seconds, in an order that may be cut at any point.

Each stratum is shuffled, and its k-th row (from 0) gets the key (k + u) / allocation, with u
uniform in [0, 1). The rows with keys up to a threshold are then a simple random sample of each
stratum, with the inclusion probability min(1, threshold * allocation / size).
"""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

MAX_QUEUE_LENGTH = 5000
"""Per lesson."""
_RANK_EDGES = (0.03, 0.12)
"""An uncounted row joins the strata of the behaviour for which it ranks highest, if it is within
these top fractions of the uncounted rows. Ranks, unlike scores, are comparable between rooms."""
_BAND_PRIORITIES = (1.0, 1.0, 0.8, 0.7)
"""Per behaviour: counted with a high score, counted with a low one, and the two rank bands."""
_REST_PRIORITY = 1.5
_SIZE_EXPONENT = 0.6
"""A stratum's allocation is its priority times its size to this power (Bankier's power
allocation). Raising it favours common behaviours and missed ones over rare ones."""
_BAND_COUNT = len(_BAND_PRIORITIES)


@dataclass(frozen=True)
class Design:
    """One lesson's strata, and its queue of Q rows."""

    seconds: np.ndarray
    """(strata, behaviours): the student-seconds in which each behaviour is readable."""
    rows: np.ndarray
    """(Q,) indices of student-seconds, by increasing key."""
    keys: np.ndarray
    strata: np.ndarray
    rates: np.ndarray
    """(Q,): the inclusion probability per unit of threshold."""
    durations: np.ndarray
    readable: np.ndarray
    """(Q, behaviours) bool."""

    def compute_inclusion_probabilities(self, threshold: float) -> np.ndarray:
        return np.minimum(threshold * self.rates, 1)


def count_strata(behavior_count: int) -> int:
    return behavior_count * _BAND_COUNT + 1


def get_stratum_behaviors(behavior_count: int) -> np.ndarray:
    """Return (strata,): the behaviour whose score defines each; `behavior_count` for the rest."""
    return np.arange(count_strata(behavior_count)) // _BAND_COUNT


def get_counted_mask(behavior_count: int) -> np.ndarray:
    """Return (strata, behaviours) bool: whether the stratum's rows count as the behaviour."""
    bands = np.arange(count_strata(behavior_count))[:, None] % _BAND_COUNT
    behaviors = get_stratum_behaviors(behavior_count)[:, None]
    return (behaviors == np.arange(behavior_count)) & (bands < 2)


def assign_strata(counted: np.ndarray, margins: np.ndarray, readable: np.ndarray) -> np.ndarray:
    """Return (N,) strata. The parameters are those fields of `PersonScores`."""
    behavior_count = margins.shape[1]
    strata = np.full(len(counted), count_strata(behavior_count) - 1)
    uncounted = np.flatnonzero(counted == behavior_count)
    if len(uncounted):
        ranks = rankdata(-margins[uncounted].astype(np.float32), axis=0) / len(uncounted)
        ranks[~readable[uncounted]] = 1
        bands = np.searchsorted(_RANK_EDGES, ranks.min(axis=1))
        is_near = bands < len(_RANK_EDGES)
        strata[uncounted[is_near]] = (ranks.argmin(axis=1) * _BAND_COUNT + 2 + bands)[is_near]
    for behavior in range(behavior_count):
        if len(rows := np.flatnonzero(counted == behavior)):
            scores = margins[rows, behavior]
            strata[rows] = behavior * _BAND_COUNT + (scores < np.median(scores))
    return strata


def draw_design(
    strata: np.ndarray, durations: np.ndarray, readable: np.ndarray, seed: int
) -> Design:
    """`strata` and `durations` are (N,), and `readable` is (N, behaviours)."""
    behavior_count = readable.shape[1]
    stratum_count = count_strata(behavior_count)
    sizes = np.bincount(strata, minlength=stratum_count)
    priorities = np.array([*_BAND_PRIORITIES * behavior_count, _REST_PRIORITY])
    allocations = priorities * sizes**_SIZE_EXPONENT
    allocations /= max(allocations.sum(), np.finfo(float).tiny)
    # A review resumes by redrawing its sample, and only RandomState's stream is frozen by NumPy.
    random = np.random.RandomState(seed % 2**32)
    keys = np.zeros(len(strata))
    for stratum in np.flatnonzero(sizes):
        positions = random.permutation(sizes[stratum]) + random.random_sample()
        keys[strata == stratum] = positions / allocations[stratum]
    seconds = np.zeros((stratum_count, behavior_count))
    np.add.at(seconds, strata, readable * durations[:, None])
    rows = np.argsort(keys, kind="stable")[:MAX_QUEUE_LENGTH].copy()
    rates = allocations[strata[rows]] / sizes[strata[rows]]
    return Design(seconds, rows, keys[rows], strata[rows], rates, durations[rows], readable[rows])
