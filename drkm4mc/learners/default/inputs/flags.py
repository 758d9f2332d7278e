"""Which gaps a model has learnt to read as evidence, and which it must average over instead."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import isqrt
from typing import Self

import numpy as np

from drkm4mc.tables.handful import HANDFUL
from drkm4mc.tables.people import People

FAMILIAR_ROW_SHARE = 0.02  # a row is unfamiliar if under this share of the training rows had as many gaps
USED_SHARE = 0.15  # a column counts as used if its relevance is over this share of the largest


@dataclass(frozen=True)
class Flags:
    """Which gaps the training rows had. Columns that were always missing together share a flag.

    Nothing that is done with one gap depends on a gap in a column that the model does not use.

    Attributes
    ----------
    flag_of : ndarray of shape (n_encoded_columns,)
        Each column's flag, or -1.
    rate : ndarray of shape (n_flags,)
        The share of the training rows with each flag.
    is_selected : ndarray of bool, shape (n_flags,)
        The others say nothing of the label, and stay at their mean.
    familiar : ndarray of bool, shape (n_encoded_columns,)
        The columns that were missing often enough to learn from.
    raises_flag : ndarray of bool, shape (n_encoded_columns,)
        A flag is raised when all of its columns that are marked here are missing.
    counted : ndarray of shape (n_counted,)
        One column for each flag that the model uses, the most telling first, then the used columns without a flag.
    most_gaps : int
        How many of those a row may lack before it is unlike the training rows.
    """

    flag_of: np.ndarray
    rate: np.ndarray
    is_selected: np.ndarray
    familiar: np.ndarray
    raises_flag: np.ndarray
    counted: np.ndarray
    most_gaps: int

    @classmethod
    def fit(cls, gaps: np.ndarray, people: People) -> Self:
        """Before the model is fitted, no column is known to be used. `ranked` supplies that."""
        counts = gaps.sum(axis=0)
        familiar = people.count(gaps) >= HANDFUL
        commonest_first = np.argsort(-counts * familiar, kind="stable")[: familiar.sum()]
        most_flags = isqrt(len(gaps))  # for the commonest gaps. What the rest might say is not worth the noise
        flag_of = np.full(gaps.shape[1], -1)
        flags: dict[bytes, int] = {}
        rates = []
        for column in commonest_first:
            rows = np.packbits(gaps[:, column]).tobytes()
            if rows not in flags and len(flags) < most_flags:
                flags[rows] = len(flags)
                rates.append(counts[column] / len(gaps))
            flag_of[column] = flags.get(rows, -1)
        is_selected = np.ones(len(rates), bool)
        return cls(flag_of, np.array(rates, float), is_selected, familiar, flag_of >= 0, np.empty(0, int), most_gaps=0)

    def ranked(self, by_value: np.ndarray, by_flag: np.ndarray, gaps: np.ndarray) -> Self:
        """With the relevance of each encoded column's values and of each flag, and the training rows' `gaps`."""
        least_relevance = USED_SHARE * max(by_value.max(), by_flag.max(initial=0))
        is_used = by_value > least_relevance
        raises_flag = np.zeros(len(by_value), bool)
        flagged = []
        for flag in np.argsort(-by_flag, kind="stable"):
            columns = np.flatnonzero(self.flag_of == flag)
            raising = columns[is_used[columns]] if is_used[columns].any() else columns
            raises_flag[raising] = True
            if is_used[columns].any() or by_flag[flag] > least_relevance:
                flagged.append(raising[0])
        counted = np.array([*flagged, *np.flatnonzero(is_used & self.familiar & (self.flag_of < 0))], int)

        n_gaps = np.sort(gaps[:, counted].sum(axis=1))
        n_rarest = min(len(gaps), max(HANDFUL, int(FAMILIAR_ROW_SHARE * len(gaps))))
        return replace(self, raises_flag=raises_flag, counted=counted, most_gaps=max(1, int(n_gaps[-n_rarest])))

    @cached_property
    def _raised_by(self) -> list[np.ndarray]:
        return [np.flatnonzero((self.flag_of == flag) & self.raises_flag) for flag in range(len(self.rate))]

    @cached_property
    def _first_columns(self) -> np.ndarray:
        return np.array([columns[0] for columns in self._raised_by], int)

    @cached_property
    def _shared(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each flag that has several columns: those, and the ones that raise it."""
        by_flag = (np.flatnonzero(self.flag_of == flag) for flag in range(len(self.rate)))
        return [(all_of, raising) for all_of, raising in zip(by_flag, self._raised_by, strict=True) if len(all_of) > 1]

    @cached_property
    def _counted_as(self) -> np.ndarray:
        """The column that stands for each column in `counted`, shape (n_encoded_columns,)."""
        flags_first = np.append(self._first_columns, -1)[self.flag_of]
        return np.where(self.flag_of >= 0, flags_first, np.arange(len(self.flag_of)))

    def __call__(self, gaps: np.ndarray) -> np.ndarray:
        """Centred flags of rows whose gaps are all familiar, shape (n_rows, n_flags)."""
        return 2 * self.is_selected * (gaps[:, self._first_columns] - self.rate)

    def unfamiliar(self, gaps: np.ndarray) -> np.ndarray:
        """The gaps of a kind that training did not see, shape (n_rows, n_encoded_columns).

        They are those in a column that was hardly ever missing, those in part of a set of columns that were missing
        only together, and the least telling ones of a row with more gaps than all but a few training rows.
        """
        known = gaps & self.familiar
        for columns, raising in self._shared:
            known[:, columns] &= gaps[:, raising].all(axis=1, keepdims=True)
        is_excess = known[:, self.counted].cumsum(axis=1) > self.most_gaps
        if is_excess.any():
            by_column = np.zeros_like(known)
            by_column[:, self.counted] = is_excess & known[:, self.counted]
            known &= ~by_column[:, self._counted_as]
        return gaps & ~known
