"""Base class for per-person state that is stored as a struct of arrays."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass
class PersonTable:
    """Each field of a subclass is an array with one row per person.

    The tables of one camera have the row order of its `PersonRegistry`. Assign to a field in
    place (`field[:] = ...`), so that it keeps the dtype that it is serialised with.
    """

    def append_rows(self, rows: Self) -> None:
        for name, array in vars(self).items():
            setattr(self, name, np.concatenate([array, getattr(rows, name)]))

    def remove_rows(self, mask: np.ndarray) -> None:
        for name, array in vars(self).items():
            setattr(self, name, array[~mask])
