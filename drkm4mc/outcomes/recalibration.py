"""A correction of the slope and the level of a function's values."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Recalibration:
    """values → slope · values + offset, where `offset` has the shape (n_functions,)."""

    slope: float
    offset: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.slope * values + self.offset
