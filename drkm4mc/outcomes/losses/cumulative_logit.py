"""The loss of ordered classes, under a cumulative logit link."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from drkm4mc.outcomes.losses.loss import Derivatives, Loss

FUNCTION_UNITS = (1.0, 0.5, 0.35, 0.25)  # a free shape against shared strength. Part of the saved format


@dataclass(frozen=True, eq=False)
class CumulativeLogit(Loss):
    """The sum of the cuts' log losses, which is convex, scaled to hold as much information as a likelihood.

    `thresholds` and `order` are those of `Ordinal`.
    """

    thresholds: np.ndarray
    order: np.ndarray

    name = "cumulative logistic"

    @property
    def n_functions(self) -> int:
        return min(len(self.thresholds), len(FUNCTION_UNITS))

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

    def cuts(self, values: np.ndarray) -> np.ndarray:
        return self.thresholds + values @ self._design

    def as_targets(self, y: np.ndarray) -> np.ndarray:
        return self._loss_scale * self.is_above(y) @ self._design.T

    def baseline(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.zeros(self.n_functions)

    def derivatives(self, values: np.ndarray, y: np.ndarray) -> Derivatives:
        cuts, is_above = self.cuts(values), self.is_above(y)
        above = expit(cuts)
        loss = -np.log(np.maximum(np.where(is_above, above, 1 - above), 1e-300)).sum(axis=1)
        gradient = (above - is_above) @ self._design.T
        curvature = (above * (1 - above)) @ self._design.T**2
        return Derivatives(*(self._loss_scale * part for part in (loss, gradient, curvature)))

    def errors(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The ranked probability score."""
        return ((expit(self.cuts(values)) - self.is_above(y)[:, None]) ** 2).mean(axis=2)
