"""What a table's columns are like, to set beside another table's."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from drkm4mc.parallel import SAMPLE_BLOCK_CELLS, blocks
from drkm4mc.tables.people import People


@dataclass(frozen=True)
class CaseMix:
    """Of each encoded column's observed values, weighted. Each array has the shape (width,).

    `mean` and `deviation` are exact. They are withheld, as 0, unless a column `is_known`: observed in enough people.
    """

    missing_share: np.ndarray
    is_known: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, weight: np.ndarray, people: People) -> Self:
        by_block = [
            _describe(X[:, block], weight, people) for block in blocks(X.shape[1], SAMPLE_BLOCK_CELLS // len(X))
        ]
        return cls(*map(np.concatenate, zip(*by_block, strict=True)))

    def without_constants(self) -> Self:
        """For training rows, in which a column may be constant only because a handful's values were left out."""
        return replace(self, is_known=self.is_known & (self.deviation > 1e-9 * np.abs(self.mean)))


def _describe(X: np.ndarray, weight: np.ndarray, people: People) -> tuple[np.ndarray, ...]:
    """The fields of `CaseMix` for some columns."""
    is_observed = ~np.isnan(X)
    is_known = people.count(is_observed) >= 4 * max(1, people.least)
    values = np.where(is_observed & is_known, X, 0)
    observed_weight = weight @ is_observed
    shares = weight[:, None] * is_observed / np.maximum(observed_weight, 1e-300)
    mean = (shares * values).sum(axis=0)
    largest = np.maximum(np.abs(values).max(axis=0), 1e-300)  # so that no square overflows
    deviation = largest * np.sqrt((shares * ((values - mean) / largest) ** 2).sum(axis=0))
    return weight @ ~is_observed / weight.sum(), is_known, mean, deviation
