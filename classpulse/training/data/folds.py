"""Assigns rooms, or instances, to folds that are stratified by class."""

from collections import defaultdict

import numpy as np

from classpulse.schemas.errors import ClasspulseError
from classpulse.training.data.dataset import Dataset, HeldOut
from classpulse.training.data.footage import Split
from classpulse.training.data.observations import Observations, match_labels


def make_folds(
    dataset: Dataset, observations: Observations, fold_count: int, split: Split, seed: int
) -> list[HeldOut]:
    """Return at most `fold_count` folds. Classes are balanced within each kind of footage."""
    counts = _count_labels(dataset, observations, split)
    if len(counts) < 2:
        advice = "Label a second room, or use --split instance." if split == "room" else ""
        raise ClasspulseError(f"The data holds one {split}, so none can be held out. {advice}")
    units = np.random.default_rng(seed).permutation(sorted(counts)).tolist()
    totals = np.maximum(sum(counts.values()), 1)
    shares = {unit: (counts[unit] / totals).ravel() for unit in units}
    fold_shares = np.zeros((min(fold_count, len(units)), totals.size))
    folds: list[set[str]] = [set() for _ in fold_shares]
    for unit in sorted(units, key=lambda unit: -shares[unit].max()):
        best_index = min(
            range(len(folds)),
            key=lambda index: (fold_shares[index] @ shares[unit], len(folds[index])),
        )
        fold_shares[best_index] += shares[unit]
        folds[best_index].add(unit)
    return [HeldOut(split, frozenset(fold)) for fold in folds]


def _count_labels(
    dataset: Dataset, observations: Observations, split: Split
) -> dict[str, np.ndarray]:
    """Return, per room or instance, its label counts (kinds of footage, classes)."""
    kinds = sorted({item.kind for item in dataset.footage})
    counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(kinds), len(dataset.labels))))
    for index, item in enumerate(dataset.footage):
        people = list(item.iter_people())
        if item.rest_are_other and index in observations:
            people = [match.person for match in match_labels(item, observations[index])]
        for person in people:
            unit = item.group if split == "room" else person.instance
            label = person.behavior or person.model_label or ""
            counts[unit][kinds.index(item.kind), dataset.labels.index(label)] += 1
    return counts
