"""The range of each numeric column in training, and a warning for a new value far outside it."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from drkm4mc.tables.schema import Schema


class FarValueWarning(UserWarning):
    """A value lies far outside its column's range in training."""


@dataclass(frozen=True)
class Ranges:
    """Each array has the shape (width,).

    Attributes
    ----------
    low, high : ndarray
        The central 96% of each column, for plots.
    least, most : ndarray
        Beyond these a value is far out. They are rounded, so that they show no row's value.
    """

    low: np.ndarray
    high: np.ndarray
    least: np.ndarray
    most: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, schema: Schema) -> Self:
        smallest = np.fmin.reduce(X, axis=0)
        largest = np.fmax.reduce(X, axis=0)
        extent = largest - smallest
        unit = 2.0 ** np.floor(np.log2(np.where(extent > 0, extent, 1))) / 2
        slack = 1e-9 * np.abs(largest)
        least = np.where(extent > 0, (np.floor(smallest / unit) - 3) * unit, smallest - slack)
        most = np.where(extent > 0, (np.ceil(largest / unit) + 3) * unit, largest + slack)
        for span in schema.categories:
            least[span], most[span] = 0, 1

        ordered = np.sort(X[:: 1 + len(X) // 10_000], axis=0)
        n_observed = (~np.isnan(ordered)).sum(axis=0)
        ranks = np.outer([0.02, 0.98], np.maximum(n_observed - 1, 0)).round().astype(int)
        low, high = np.take_along_axis(ordered, ranks, axis=0)
        step = unit / 32
        low = np.floor(np.where(n_observed, low, smallest) / step) * step
        high = np.ceil(np.where(n_observed, high, largest) / step) * step
        return cls(low, high, least, most)

    def warn_of_far_values(self, X: np.ndarray, schema: Schema, consequence: str) -> None:
        is_far = (self.least > X) | (self.most < X)
        if not is_far.any():
            return
        columns = np.flatnonzero(is_far.any(axis=0))
        names = schema.encoded_names
        examples = [f"{names[column]!r} (such as {X[is_far[:, column].argmax(), column]:g})" for column in columns[:10]]
        warnings.warn(
            f"{is_far.any(axis=1).sum():,} of {len(X):,} rows have a value far outside the training range, in "
            f"{', '.join(examples)}. {consequence} Check the units, and write any code for a missing value as a gap.",
            FarValueWarning,
            stacklevel=4,
        )
