"""The range of each numeric column in training, and a warning for a new value far outside it."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np

from drkm4mc.tables.handful import HANDFUL, trimmed_rows, usual_values
from drkm4mc.tables.schema import Schema
from drkm4mc.tables.warping import has_two_values

SHIFTED_SHARE = 0.9  # of new values outside a column's central range, to warn of it: another unit against chance
_MOST_RATIO = 10.0  # of a column's extremes. With more, as with ages from 1, zero is no surprise
_SORTED_ROWS = 10_000
TAIL_GROWTH = (1.5, 10.0)  # the least and the most, as a multiple of its distance from the median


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
        Beyond these a value is far out. They are rounded, and the most extreme rows have no part in them.
    """

    low: np.ndarray
    high: np.ndarray
    least: np.ndarray
    most: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, schema: Schema, most_growth: float = TAIL_GROWTH[1]) -> Self:
        ordered = np.sort(X[:: 1 + len(X) // _SORTED_ROWS], axis=0)
        n_observed = (~np.isnan(ordered)).sum(axis=0)

        def from_each_end(rank: np.ndarray) -> np.ndarray:
            ranks = np.array([rank, n_observed - 1 - rank]).clip(0, np.maximum(n_observed - 1, 0))
            return np.nan_to_num(np.take_along_axis(ordered, ranks, axis=0))

        trimmed = trimmed_rows(n_observed)
        extremes = _trimmed_extremes(X)
        usual = np.where(np.isnan(medians := usual_values(ordered)), extremes[0], medians)
        smallest, largest = _likely_extremes(extremes, from_each_end(5 * trimmed), usual, most_growth)
        extent = largest - smallest
        # Each end is rounded on its own scale, so that a code such as -999 at one does not move the other.
        reaches = np.array([usual - smallest, largest - usual])
        low_unit, high_unit = _power_of_two_below(np.where(reaches > 0, reaches, extent)) / 4
        slack = 1e-9 * np.abs(largest)
        least = np.where(extent > 0, np.floor(smallest / low_unit) * low_unit, smallest - slack)
        most = np.where(extent > 0, np.ceil(largest / high_unit) * high_unit, largest + slack)
        least = np.maximum(least, _least_on_a_ratio_scale(extremes))
        is_code = has_two_values(X) & (extent > 0)
        least[is_code], most[is_code] = extremes[:, is_code]
        for span in schema.categories:
            least[span], most[span] = 0, 1

        low, high = from_each_end(np.maximum(trimmed, np.round(0.02 * (n_observed - 1)).astype(int)))
        step = _power_of_two_below(extent) / 64
        return cls(np.floor(low / step) * step, np.ceil(high / step) * step, least, most)

    def warn_of_far_values(self, X: np.ndarray, schema: Schema, consequence: str) -> None:
        is_far = (self.least > X) | (self.most < X)
        if len(X) >= HANDFUL:
            is_far |= self._in_shifted_columns(X, schema)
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

    def _in_shifted_columns(self, X: np.ndarray, schema: Schema) -> np.ndarray:
        """A mask of the cells outside the central range, in the numeric columns that have hardly any inside it."""
        is_outside = (self.low > X) | (self.high < X)
        n_outside = is_outside.sum(axis=0)
        is_shifted = (n_outside >= HANDFUL) & (n_outside >= SHIFTED_SHARE * (~np.isnan(X)).sum(axis=0))
        is_number = np.isin(np.arange(schema.width), list(schema.numeric_columns.values()))
        return is_outside & is_shifted & is_number & (self.low < self.high)


def _power_of_two_below(lengths: np.ndarray) -> np.ndarray:
    """1 for a length of 0."""
    return 2.0 ** np.floor(np.log2(np.where(lengths > 0, lengths, 1)))


def _least_on_a_ratio_scale(extremes: np.ndarray) -> np.ndarray:
    """For a column that stays well above zero, a power of two as far below its `extremes` as those are apart."""
    is_above_zero = (extremes[0] > 0) & (extremes[1] <= _MOST_RATIO * extremes[0])
    log_smallest, log_largest = np.log2(np.where(is_above_zero, extremes, 1))
    return np.where(is_above_zero, 2 ** np.floor(2 * log_smallest - log_largest - 1), -np.inf)


def rounded(value: float, extent: float) -> float:
    """To the third significant digit of `extent`."""
    return float(round(float(value), 2 - int(np.floor(np.log10(extent)))))


def _trimmed_extremes(X: np.ndarray) -> np.ndarray:
    """Each column's least and greatest value but for a handful, shape (2, n_columns)."""
    extremes = np.zeros((2, X.shape[1]))
    for column, cells in enumerate(X.T):
        values = cells[~np.isnan(cells)]
        if len(values):
            trimmed = trimmed_rows(np.array(len(values)))
            ranks = [trimmed, len(values) - 1 - trimmed]
            extremes[:, column] = np.partition(values, ranks)[ranks]
    return extremes


def _likely_extremes(outer: np.ndarray, inner: np.ndarray, usual: np.ndarray, most_growth: float) -> np.ndarray:
    """Beyond the `outer` values, a tail is taken to repeat twice its growth from the `inner` ones to them."""
    reach, inner_reach = outer - usual, inner - usual
    growth = np.divide(reach, inner_reach, out=np.ones_like(reach), where=inner_reach != 0)
    return usual + reach * np.clip(growth**2, TAIL_GROWTH[0], most_growth)
