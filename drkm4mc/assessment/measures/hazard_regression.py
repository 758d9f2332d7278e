"""Cox models that sort rows into strata: of their censoring, their entry or their prognosis."""

from functools import cached_property

import numpy as np
from sklearn.linear_model import PoissonRegressor

from drkm4mc.outcomes.times.risk_sets import StepFunction, hazard_steps

SCORE_TERMS = 30  # a score takes this many of the most telling terms. More remove confounding, and add noise
SCORE_RIDGE = 3.0  # on their coefficients, against that noise
_PASSES = 4


class HazardRegression:
    """A Cox model for the rows that `ends` marks, as Poisson regressions on Breslow's cumulative hazard."""

    def __init__(
        self, terms: np.ndarray, entry: np.ndarray, exit: np.ndarray, ends: np.ndarray, weight: np.ndarray
    ) -> None:
        self.entry, self.exit, self.ends = entry, exit, ends
        self.weight = weight / weight.mean()
        self.exposure = self._baseline_exposure(np.zeros(len(ends)))
        self.terms = terms - np.average(terms, axis=0, weights=self.weight * self.exposure)

    def _baseline_exposure(self, score: np.ndarray) -> np.ndarray:
        times, hazards, _ = hazard_steps(self.entry, self.exit, self.weight * self.ends, self.weight * np.exp(score))
        cumulative = StepFunction(times, np.cumsum(hazards), 0.0)
        return np.maximum(cumulative.at(self.exit) - cumulative.at(self.entry), 1e-9)

    @cached_property
    def evidence(self) -> np.ndarray:
        """The χ² of each term's score test, with the larger of its robust variance and the model's."""
        residuals = self.weight * (self.ends - self.exposure)
        squares = self.terms**2
        by_the_model = (self.weight**2 * self.exposure) @ squares * residuals.var() / self.exposure.mean()
        return (residuals @ self.terms) ** 2 / np.maximum(np.maximum(residuals**2 @ squares, by_the_model), 1e-12)

    def score(self, least_evidence: float = 0.0) -> np.ndarray:
        """The log hazard ratio of each row, shape (n_subjects,)."""
        n_terms = min(SCORE_TERMS, np.sum(self.evidence > least_evidence))
        design = self.terms[:, np.argsort(-self.evidence)[:n_terms]]
        score = np.zeros(len(self.ends))
        for _ in range(_PASSES if n_terms and self.ends.any() else 0):
            exposure = self._baseline_exposure(score)
            model = PoissonRegressor(alpha=SCORE_RIDGE / (self.weight @ exposure), solver="newton-cholesky")
            score = design @ model.fit(design, self.ends / exposure, self.weight * exposure).coef_
        return score
