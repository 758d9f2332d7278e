"""Ordered classes, under a cumulative logit link."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from drkm4mc.outcomes.classes import Classes
from drkm4mc.outcomes.log_odds import log_odds_of
from drkm4mc.outcomes.outcome import Derivatives
from drkm4mc.outcomes.smooth import SmoothOutcome

FUNCTION_UNITS = (1.0, 0.5, 0.35, 0.25)  # a free shape against shared strength. Part of the saved format
_LEAST_PROBABILITY = 1e-9


@dataclass(frozen=True, eq=False)
class Ordinal(SmoothOutcome, Classes):
    """The log odds of lying above each cut are its threshold, plus one function, plus others that bend them.

    The loss is the sum of the cuts' log losses, which is convex, scaled to hold as much information as a likelihood.
    The outputs are those of `Classes`.

    Attributes
    ----------
    thresholds : ndarray of shape (n_classes - 1,)
        The log odds of lying above each cut among all the training rows. They fall.
    """

    thresholds: np.ndarray

    kind = "ordinal"
    loss_name = "cumulative logistic"
    needs_offsets = True

    @classmethod
    def of_classes(cls, classes: Classes, y: np.ndarray, weight: np.ndarray) -> Self:
        totals = np.bincount(y, weight)[classes.order]
        above = np.cumsum(totals[::-1])[-2::-1] / totals.sum()
        return cls(classes.labels, classes.order, classes.weight, logit(above.clip(1e-12, 1 - 1e-12)))

    @property
    def n_functions(self) -> int:
        return min(len(self.thresholds), len(FUNCTION_UNITS))

    @property
    def n_targets(self) -> int:
        return self.n_functions

    def describe(self, y: np.ndarray, weight: np.ndarray) -> str:
        return f"in order: {super().describe(y, weight)}"

    def decode(self, y: np.ndarray) -> pd.Series:
        return pd.Series(self.labels[y], dtype=pd.CategoricalDtype(self.labels[self.order], ordered=True))

    def is_above(self, y: np.ndarray) -> np.ndarray:
        """Whether each row lies above each cut, shape (n_rows, n_classes - 1)."""
        return np.argsort(self.order)[y][:, None] > np.arange(len(self.thresholds))

    @cached_property
    def _design(self) -> np.ndarray:
        """What each function adds to each cut's log odds: orthogonal polynomials, shape (n_functions, n_cuts)."""
        doubt = expit(self.thresholds) * expit(-self.thresholds)
        root_share = np.sqrt(doubt / doubt.sum())[:, None]
        powers = np.vander(np.linspace(1, -1, len(doubt)), self.n_functions, increasing=True)
        orthonormal, triangle = np.linalg.qr(root_share * powers)
        return (orthonormal * np.sign(triangle.diagonal()) / root_share * FUNCTION_UNITS[: self.n_functions]).T

    @cached_property
    def _loss_scale(self) -> float:
        """The cuts repeat each other. This is their summed curvature over the variance of their summed gradient."""
        above = expit(self.thresholds)
        covariance = np.minimum.outer(above, above) - np.outer(above, above)
        return float(np.trace(covariance) / covariance.sum())

    def _cuts(self, values: np.ndarray) -> np.ndarray:
        return self.thresholds + values @ self._design

    def as_targets(self, y: np.ndarray) -> np.ndarray:
        return self._loss_scale * self.is_above(y) @ self._design.T

    def as_predictors(self, y: np.ndarray) -> np.ndarray:
        """The level's place, and its square."""
        place = 2 * self.is_above(y).mean(axis=1) - 1
        return np.column_stack([1.5 * place, 2 * place**2 - 1])

    def outputs(self, values: np.ndarray) -> np.ndarray:
        above = np.sort(expit(self._cuts(values)), axis=1)[:, ::-1]  # a strong bend could turn the cuts round
        in_order = -np.diff(above, axis=1, prepend=1, append=0)
        return log_odds_of(np.maximum(in_order, _LEAST_PROBABILITY)[:, np.argsort(self.order)])

    def baseline(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.zeros(self.n_functions)

    def derivatives(self, values: np.ndarray, y: np.ndarray) -> Derivatives:
        cuts, is_above = self._cuts(values), self.is_above(y)
        above = expit(cuts)
        loss = -np.log(np.maximum(np.where(is_above, above, 1 - above), 1e-300)).sum(axis=1)
        gradient = (above - is_above) @ self._design.T
        curvature = (above * (1 - above)) @ self._design.T**2
        return Derivatives(*(self._loss_scale * part for part in (loss, gradient, curvature)))

    def row_errors(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The ranked probability score."""
        return ((expit(self._cuts(values)) - self.is_above(y)) ** 2).mean(axis=1)

    def distance(self, values: np.ndarray, others: np.ndarray) -> np.ndarray:
        return np.abs(expit(self._cuts(values)) - expit(self._cuts(others))).max(axis=1)
