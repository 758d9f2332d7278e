"""What a table's columns are like, in numbers that rest on no handful of rows, to set beside another table's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drkm4mc.tables.handful import least_rows, trimmed_rows

_DESCRIBED_ROWS = 20_000


@dataclass(frozen=True)
class CaseMix:
    """Of each encoded column's observed values, weighted. Each array has the shape (width,).

    `mean` and `deviation` leave out a handful of outliers, and are rounded. They are 0 unless a column `is_known`.
    """

    missing_share: np.ndarray
    is_known: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, weight: np.ndarray) -> Self:
        some = slice(None, None, 1 + len(X) // _DESCRIBED_ROWS)
        X, weight = X[some], weight[some]
        least = max(1, least_rows(len(X)))
        gaps = np.isnan(X)
        n_observed = len(X) - gaps.sum(axis=0)
        is_known = n_observed >= 4 * least
        missing_share = np.where(
            len(X) - n_observed < least, 0, np.where(n_observed < least, 1, weight @ gaps / weight.sum())
        )
        ordered = np.sort(X, axis=0)
        ranks = np.array([trimmed_rows(n_observed), n_observed - 1 - trimmed_rows(n_observed)])
        kept = np.nan_to_num(X.clip(*np.take_along_axis(ordered, ranks, axis=0))) * is_known
        totals = np.maximum(weight @ ~gaps, 1e-300)
        mean = weight @ kept / totals
        largest = np.maximum(np.abs(kept).max(axis=0), 1e-300)  # so that no square overflows
        deviation = largest * np.sqrt(weight @ ((kept - mean) / largest * ~gaps) ** 2 / totals)
        step = 2.0 ** np.floor(np.log2(np.where(deviation > 0, deviation, 1))) / 64
        return cls(missing_share.round(3), is_known, np.round(mean / step) * step, np.round(deviation / step) * step)
