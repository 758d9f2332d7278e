"""The linear component: a generalised linear model with a ridge, in the columns' own units."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.linear_model import RidgeCV

from drkm4mc.learners.default.kernel.ard import Examples
from drkm4mc.learners.default.kernel.basis import Basis, LearntFunction, linear_prior
from drkm4mc.learners.default.kernel.feature_matrix import FeatureMatrix
from drkm4mc.learners.default.kernel.solver import Solver
from drkm4mc.learners.default.kernel.terms import Terms

LINE_RIDGES = np.logspace(-4, 5, 19)  # the candidates, for standardised columns. Collinear spectra need the least


def choose_ridge(rows: Examples) -> float:
    """By the leave-one-out error of a linear regression of the targets, carried over to the scale of the link."""
    targets = rows.outcome.loss.as_targets(rows.y)
    variance = max(float(targets.var(axis=0).mean()), 1e-3)
    regression = RidgeCV(LINE_RIDGES).fit(rows.inputs.astype(float), targets, rows.weight)
    noise_share = np.clip(-regression.best_score_ / rows.weight.mean() / variance, rows.outcome.loss.least_noise, 1)
    prior_variance = noise_share / regression.alpha_
    return float(1 / (prior_variance * rows.outcome.loss.link_variance(variance, noise_share)))


def fit_glm(rows: Examples, ridge: float) -> np.ndarray:
    """The coefficients of the rows' inputs and then the intercept, shape (n_inputs + 1, n_functions)."""
    prior = linear_prior(rows.inputs)
    features = FeatureMatrix(Basis.linear(rows.inputs.shape[1]), prior, rows.inputs, memory=np.inf)
    start = prior.of_constant(rows.outcome.loss.baseline(rows.y, rows.weight))
    return prior.to_coefficients(Solver(features, rows.outcome, rows.y, start).solve(rows.weight, ridge)).astype(float)


@dataclass(frozen=True)
class Line:
    """`coef`, shape (n_inputs + 1, n_functions), is for the inputs in their own units, and then the intercept."""

    terms: Terms
    coef: np.ndarray

    @classmethod
    def fit(cls, terms: Terms, rows: Examples, ridge: float) -> Self:
        return cls(terms, fit_glm(rows._replace(inputs=terms.in_own_units(rows.inputs)), ridge))

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self.terms.in_own_units(inputs) @ self.coef[:-1] + self.coef[-1]

    def on(self, basis: Basis) -> LearntFunction:
        """The same function on a kernel's basis, which has every column of the line among its features."""
        feature = len(basis.centres) + np.arange(len(basis.scales))
        feature[basis.lines.source] = basis.first_line + np.arange(len(basis.lines.source))
        coef = np.zeros((len(basis), self.coef.shape[1]))
        coef[np.append(feature, -1)] = self.coef
        return LearntFunction(basis, coef)
