"""The proportional odds model (McCullagh, 1980): logit P(y > level) = that level's intercept + design · slopes."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from drkm4mc.inference.models.model import ByPoint, Equations, RegressionModel
from drkm4mc.outcomes.classes import classes_of


class _AtCuts(NamedTuple):
    """A log likelihood's derivatives in the log odds at the cut below a point's level, and at the cut above it.

    `first` has the shape (2, n_points). `second`, shape (2, 2, n_points), is minus the second derivatives.
    """

    first: np.ndarray
    second: np.ndarray


class ProportionalOddsModel(RegressionModel):
    title = "Proportional odds regression"
    ratio = "Odds ratio"

    @cached_property
    def _rank(self) -> np.ndarray:
        return np.argsort(classes_of(self).order)[self.y]

    @property
    def intercept_names(self) -> list[str]:
        return [f"Intercept[> {self.outcome.levels[place]}]" for place in classes_of(self).order[:-1]]

    @property
    def notes(self) -> list[str]:
        return ["The odds are those of a higher level, and their ratios are taken to be the same at every cut."]

    def null_intercepts(self, weight: np.ndarray) -> np.ndarray:
        totals = np.bincount(self._rank, weight, len(self.outcome.levels))
        return logit(1 - np.cumsum(totals)[:-1] / totals.sum())

    @cached_property
    def _cut_indicators(self) -> np.ndarray:
        """Which cut lies below each point, and which above. Shape (2, n_points, n_cuts)."""
        return np.array([self._rank - 1, self._rank])[..., None] == np.arange(len(self.outcome.levels) - 1)

    def _at_cuts(self, coefficients: np.ndarray) -> _AtCuts:
        intercepts, slopes = np.split(coefficients, [len(self.outcome.levels) - 1])
        cuts = np.concatenate([[np.inf], intercepts, [-np.inf]])
        above = expit(cuts[[self._rank, self._rank + 1]] + self.design @ slopes)
        likelihood = np.where(above[0] > above[1], above[0] - above[1], np.nan)  # the cuts may have crossed
        first = [[1], [-1]] * above * (1 - above) / likelihood
        second = first[:, None] * first
        second[[0, 1], [0, 1]] -= first * (1 - 2 * above)
        return _AtCuts(first, second)

    def _scores(self, first: np.ndarray) -> np.ndarray:
        of_intercepts = (first[..., None] * self._cut_indicators).sum(axis=0)
        return np.hstack([of_intercepts, first.sum(axis=0)[:, None] * self.design])

    def equations(self, coefficients: np.ndarray, weight: np.ndarray) -> Equations:
        first, second = self._at_cuts(coefficients)
        at_cuts = [np.hstack([indicators, self.design]) for indicators in self._cut_indicators]
        information = sum(own.T @ self._scores(weight * second[cut]) for cut, own in enumerate(at_cuts))
        return Equations(weight @ self._scores(first), np.asarray(information))

    def by_point(self, coefficients: np.ndarray, weight: np.ndarray) -> ByPoint:
        first, second = self._at_cuts(coefficients)
        return ByPoint(self._scores(first), second.sum(axis=(0, 1)))
