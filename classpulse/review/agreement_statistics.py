"""Agreement coefficients, with 95% intervals for bins that are correlated within clusters.

Every array has one element per bin. `clusters` holds cluster indices, consecutive from 0.
"""

import numpy as np
from scipy.special import ndtri, stdtrit

type Bounds = tuple[float, float]

MIN_KAPPA_CLUSTERS = 5
_UPPER_QUANTILE = 0.975
_DECIMALS = 4


def estimate_share(
    matched: np.ndarray, totals: np.ndarray, clusters: np.ndarray
) -> tuple[float | None, Bounds | None]:
    """Return sum(matched) / sum(totals), and Wilson's interval at Kish's effective sample size.

    The effective size treats each cluster as one observation, weighted by its total.
    """
    if not totals.sum():
        return None, None
    share = float(matched.sum() / totals.sum())
    weights = np.bincount(clusters, totals)
    sample_size = weights.sum() ** 2 / (weights**2).sum()
    ratio = ndtri(_UPPER_QUANTILE) ** 2 / sample_size
    center = (share + ratio / 2) / (1 + ratio)
    margin = np.sqrt(ratio * share * (1 - share) + ratio**2 / 4) / (1 + ratio)
    return round(share, _DECIMALS), _create_bounds(center, margin, minimum=0)


def estimate_kappa(
    first: np.ndarray, second: np.ndarray, clusters: np.ndarray
) -> tuple[float | None, Bounds | None]:
    """Return Cohen's kappa of two masks, and its delete-one-cluster jackknife interval."""
    columns = (np.ones(len(first)), first, second, first & second)
    sums = np.stack([np.bincount(clusters, column) for column in columns])
    totals = sums.sum(axis=1, keepdims=True)
    kappa = float(_compute_kappas(totals)[0])
    if np.isnan(kappa):
        return None, None
    replicates = _compute_kappas(totals - sums)
    degrees_of_freedom = len(replicates) - 1
    standard_error = np.sqrt(degrees_of_freedom * replicates.var())
    bounds = None
    if len(replicates) >= MIN_KAPPA_CLUSTERS and standard_error > 10**-_DECIMALS:
        margin = stdtrit(degrees_of_freedom, _UPPER_QUANTILE) * standard_error
        bounds = _create_bounds(kappa, margin, minimum=-1)
    return round(kappa, _DECIMALS), bounds


def compute_concordance(first: np.ndarray, second: np.ndarray) -> float | None:
    """Return Lin's concordance correlation; None if all values are equal."""
    if not len(first):
        return None
    covariance = np.mean((first - first.mean()) * (second - second.mean()))
    denominator = first.var() + second.var() + (first.mean() - second.mean()) ** 2
    return round(float(2 * covariance / denominator), _DECIMALS) if denominator else None


def _compute_kappas(sums: np.ndarray) -> np.ndarray:
    """`sums`: (4, N), the bins in all, and those positive in the first, the second and both."""
    size, first, second, both = sums
    with np.errstate(invalid="ignore", divide="ignore"):
        return 2 * (size * both - first * second) / (size * (first + second) - 2 * first * second)


def _create_bounds(center: float, margin: float, minimum: float) -> Bounds:
    lower, upper = np.clip([center - margin, center + margin], minimum, 1).round(_DECIMALS) + 0.0
    return float(lower), float(upper)
