"""Rows as they stand, made complete without their label: robust scores, gaps filled, and a flag for each gap."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from drkm4mc.constants import (
    FAMILIAR_GAPS,
    FULLY_SCORED_LEVELS,
    MOST_FLAGS,
    ROWS_PER_FLAG,
)
from drkm4mc.missing.normal import ScoreNormals, fit_scores
from drkm4mc.missing.warping import Warping
from drkm4mc.tables.schema import Schema


@dataclass(frozen=True)
class Flags:
    """Which gaps the training rows had. Columns that were always missing together share a flag.

    Attributes
    ----------
    flag_of : ndarray of shape (n_encoded_columns,)
        Each column's flag, or -1.
    rate : ndarray of shape (n_flags,)
        The share of the training rows with each flag.
    familiar : ndarray of bool, shape (n_encoded_columns,)
        The columns that were missing often enough to learn from.
    most_gaps : int
        The most encoded columns that a training row lacked.
    """

    flag_of: np.ndarray
    rate: np.ndarray
    familiar: np.ndarray
    most_gaps: int

    @classmethod
    def fit(cls, gaps: np.ndarray) -> Self:
        counts = gaps.sum(axis=0)
        familiar = counts >= FAMILIAR_GAPS
        commonest_first = np.argsort(-counts, kind="stable")[: familiar.sum()]
        most_flags = min(MOST_FLAGS, max(1, len(gaps) // ROWS_PER_FLAG))
        flag_of = np.full(gaps.shape[1], -1)
        flags: dict[bytes, int] = {}
        rates = []
        for column in commonest_first:
            rows = np.packbits(gaps[:, column]).tobytes()
            if rows not in flags and len(flags) < most_flags:
                flags[rows] = len(flags)
                rates.append(counts[column] / len(gaps))
            flag_of[column] = flags.get(rows, -1)
        return cls(flag_of, np.array(rates, float), familiar, int(gaps.sum(axis=1).max()))

    @cached_property
    def _first_columns(self) -> np.ndarray:
        return np.array([np.argmax(self.flag_of == flag) for flag in range(len(self.rate))], int)

    @cached_property
    def _shared(self) -> list[np.ndarray]:
        """The columns of each flag that has several."""
        by_flag = (np.flatnonzero(self.flag_of == flag) for flag in range(len(self.rate)))
        return [columns for columns in by_flag if len(columns) > 1]

    def __call__(self, gaps: np.ndarray) -> np.ndarray:
        """Centred flags, shape (n_rows, n_flags)."""
        return 2 * (gaps[:, self._first_columns] - self.rate)

    def unfamiliar(self, gaps: np.ndarray) -> np.ndarray:
        """The gaps of a kind that training did not see, shape (n_rows, n_encoded_columns).

        They are those in a column that was hardly ever missing, those in part of a set of columns that were
        missing only together, and all those of a row with more gaps than any training row.
        """
        strange = ~self.familiar | (gaps.sum(axis=1) > self.most_gaps)[:, None]
        for columns in self._shared:
            strange[:, columns] |= ~gaps[:, columns].all(axis=1, keepdims=True)
        return gaps & strange


@dataclass(frozen=True)
class Filling:
    """From encoded rows to the learnt kernel's *inputs*: the scores of the columns that vary, then the flags.

    Attributes
    ----------
    ordered : tuple of slice
        The ordered categories. Each becomes one column, its level's rank.
    used : ndarray of shape (n_scores,)
        The encoded columns that `warping` maps.
    predicted : ndarray of shape (n_predicted,)
        The scores whose gaps take their linear prediction from `normals`. A gap in a large category takes the mean.
    """

    ordered: tuple[slice, ...]
    used: np.ndarray
    warping: Warping
    predicted: np.ndarray
    normals: ScoreNormals | None
    flags: Flags

    @classmethod
    def fit(cls, X: np.ndarray, weight: np.ndarray, schema: Schema) -> Self:
        ranked = _with_ranks(X, schema.ordered_spans)
        whole = Warping.fit(ranked)
        varies = whole.scores.any(axis=1)
        used = np.flatnonzero(varies) if varies.any() else np.array([0])

        n_indicators = np.ones(schema.width)
        for span in schema.categories:
            n_indicators[span] = 1 if span in schema.ordered_spans else span.stop - span.start
        # Changing a level moves two indicators, and should count as much as changing a 0/1 column.
        shrinkage = np.where(n_indicators > 1, np.sqrt(0.5), 1)[used, None]
        warping = Warping(whole.knots[used], whole.scores[used] * shrinkage)

        predicted = np.flatnonzero(n_indicators[used] <= FULLY_SCORED_LEVELS)
        Z = warping(ranked[:, used])[:, predicted]
        normals = fit_scores(Z, np.zeros(len(Z), int), 1, weight) if np.isnan(Z).any() else None
        return cls(schema.ordered_spans, used, warping, predicted, normals, Flags.fit(np.isnan(X)))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """The inputs of encoded rows, shape (n_rows, n_scores + n_flags)."""
        gaps = np.isnan(X)
        Z = self.warping(_with_ranks(X, self.ordered)[:, self.used])
        incomplete = np.flatnonzero(gaps.any(axis=1))
        if len(incomplete) and self.normals is not None:
            cells = incomplete[:, None], self.predicted
            Z[cells] = self.normals.fill(Z[cells], 0)
        Z[np.isnan(Z)] = 0
        return np.concatenate([Z, self.flags(gaps)], axis=1)


def _with_ranks(X: np.ndarray, ordered: tuple[slice, ...]) -> np.ndarray:
    """The rows with each ordered category's rank in its first indicator, and zeros in the others."""
    ranked = X.copy() if ordered else X
    for span in ordered:
        ranked[:, span] = 0
        ranked[:, span.start] = X[:, span] @ np.arange(span.stop - span.start)
    return ranked
