"""Training input of the skeleton networks."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class LabelledWindows:
    data: np.ndarray
    """Windows (N, T, columns) or single frames (N, columns), without appearance scores."""
    allowed: np.ndarray
    """(N, classes) bool: the classes that count as correct."""

    def __len__(self) -> int:
        return len(self.data)
