"""The conditional mean and covariance of each row's gaps under a normal model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drkm4mc.missing.imputation.dense_normals import expectations
from drkm4mc.missing.patterns import Patterns
from drkm4mc.options import UnsuitableTableError

MAX_COVARIANCE_CELLS = 10**8


@dataclass(frozen=True)
class Moments:
    """Standardised rows with their conditional means filled in, and a conditional covariance for each pattern.

    Attributes
    ----------
    mean : ndarray of shape (n_rows, n_columns)
    pattern : ndarray of shape (n_rows,)
    covariance : ndarray of shape (n_patterns, n_columns, n_columns)
        Zero outside a pattern's missing columns.
    """

    mean: np.ndarray
    pattern: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, Z: np.ndarray, mean: np.ndarray, precision: np.ndarray) -> Self:
        patterns = Patterns.find(np.isnan(Z))
        if len(patterns.masks) * precision.size > MAX_COVARIANCE_CELLS:
            raise UnsuitableTableError(
                f"{len(patterns.masks):,} patterns in {len(mean)} columns are too many: patterns × columns² may "
                f"be at most {MAX_COVARIANCE_CELLS:,}. Use fewer columns, or dr()."
            )
        covariance = np.zeros((len(patterns.masks) + 1, *precision.shape))
        for pattern, mask in enumerate(patterns.masks):
            block = np.ix_(mask, mask)
            covariance[pattern][block] = np.linalg.inv(precision[block])
        return cls(expectations(Z, mean, precision)[0], patterns.index, covariance)

    def by_pattern(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """For compiled code: the means, the covariances, the rows in order of pattern, and where each starts."""
        order = np.argsort(self.pattern, kind="stable")
        starts = np.searchsorted(self.pattern[order], np.arange(len(self.covariance) + 1))
        return self.mean, self.covariance, order, starts
