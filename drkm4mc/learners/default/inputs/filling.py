"""Rows as they stand, made complete without their label: robust scores, gaps filled, and a flag for each gap."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drkm4mc.learners.default.inputs.flags import Flags
from drkm4mc.missing.imputation.levels import FULLY_SCORED_LEVELS
from drkm4mc.missing.imputation.lone_cells import hide_lone_cells
from drkm4mc.missing.imputation.normal import ScoreNormals, fit_scores
from drkm4mc.tables.people import People
from drkm4mc.tables.ranges import Ranges
from drkm4mc.tables.schema import Schema
from drkm4mc.tables.warping import Warping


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
    def fit(cls, X: np.ndarray, weight: np.ndarray, schema: Schema, people: People, ranges: Ranges) -> Self:
        ranked = _with_ranks(X, schema.ordered_spans)
        whole = Warping.fit(people.for_quantiles(ranked))
        numbers = np.array(list(schema.numeric_columns.values()), int)
        whole = whole.reaching(numbers, ranges.least[numbers], ranges.most[numbers])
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
        one_class = np.zeros(len(Z), int)
        normals = None
        if np.isnan(Z).any():
            normals = fit_scores(hide_lone_cells(Z, one_class, (), people), one_class, 1, weight)
        return cls(schema.ordered_spans, used, warping, predicted, normals, Flags.fit(np.isnan(X), people))

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Of encoded rows, with their gaps: shape (n_rows, n_scores)."""
        return self.warping(_with_ranks(X, self.ordered)[:, self.used])

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """The inputs of encoded rows, shape (n_rows, n_scores + n_flags)."""
        gaps = np.isnan(X)
        Z = self.scores(X)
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
