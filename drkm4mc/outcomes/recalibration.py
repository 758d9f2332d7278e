"""A correction of the slope and the level of a function's values."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Recalibration:
    """values → slope · values + offset, where `offset` has the shape (n_functions,)."""

    slope: float
    offset: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.slope * values + self.offset

    def partly(self, share: float) -> Self:
        """This share of the correction."""
        return type(self)(1 + share * (self.slope - 1), share * self.offset)

    def of_coefficients(self, coef: np.ndarray) -> np.ndarray:
        """The corrected function's coefficients, shape (n_features, n_functions), the last being the intercept."""
        return np.vstack([self.slope * coef[:-1], self(coef[-1])])
