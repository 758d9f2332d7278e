"""Correcting the slope and the level of log odds, out of fold and under signed weights."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from drkm4mc.outcomes.one_vs_rest import class_probabilities

RECALIBRATION_PRIOR = (4.0, 4.0)  # the Brier score, summed, that a unit of log slope or of offset must gain


@dataclass(frozen=True)
class Recalibration:
    """log odds → slope · log odds + offset, where `offset` has the shape (n_functions,)."""

    slope: float
    offset: np.ndarray

    @classmethod
    def fit(cls, log_odds: np.ndarray, y: np.ndarray, shares: np.ndarray, n_rows: float) -> Self:
        """The correction of least Brier score, shrunk towards none as far as `n_rows` rows leave it in doubt.

        The log loss would not do: it is unbounded, so a negative weight could drive it to minus infinity.

        Parameters
        ----------
        log_odds : ndarray of shape (n_points, n_functions)
        y, shares : ndarray of shape (n_points,)
        """
        n_functions = log_odds.shape[1]
        counts = n_rows * shares / max(shares.sum(), 1e-300)
        probabilities = class_probabilities(log_odds)
        is_class = y[:, None] == np.arange(probabilities.shape[1])
        # Turning about this point leaves the mean risk nearly as it was, which matters for a rare outcome.
        doubt = np.abs(counts) * (probabilities * (1 - probabilities)).sum(axis=1) + 1e-300
        pivot = doubt @ log_odds / doubt.sum()
        centred = log_odds - pivot
        stiffness = np.repeat(RECALIBRATION_PRIOR, [1, n_functions])

        def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            turned = np.exp(parameters[0]) * centred
            probabilities = class_probabilities(turned + pivot + parameters[1:])
            misses = probabilities - is_class
            pulls = probabilities * misses
            by_value = 2 * (pulls - probabilities * pulls.sum(axis=1, keepdims=True))[:, -n_functions:]
            gradient = np.append(counts @ (by_value * turned).sum(axis=1), counts @ by_value)
            score = (counts @ misses**2).sum() + stiffness @ parameters**2
            return score, gradient + 2 * stiffness * parameters

        start = np.zeros(1 + n_functions)
        bounds = [(-4, 2)] + [(None, None)] * n_functions
        log_slope, *shift = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-5).x
        slope = float(np.exp(log_slope))
        return cls(slope, (1 - slope) * pivot + shift)

    def __call__(self, log_odds: np.ndarray) -> np.ndarray:
        return self.slope * log_odds + self.offset

    def partly(self, share: float) -> Self:
        """This share of the correction."""
        return type(self)(1 + share * (self.slope - 1), share * self.offset)

    def of_coefficients(self, coef: np.ndarray) -> np.ndarray:
        """The corrected function's coefficients, shape (n_features, n_functions), the last being the intercept."""
        return np.vstack([self.slope * coef[:-1], self(coef[-1])])
