"""What the outcomes other than unordered classes share: all that follows from a smooth loss."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.recalibration import Recalibration

RECALIBRATION_STIFFNESS = 8.0  # the log likelihood that a unit of log slope or of offset must gain: noise against bias
USUAL_BRIER = 0.2  # for which the penalties of the searches were set
_BENDING_STIFFNESS = 0.5  # for a function that only bends the first, and whose unit is small
_MOST_LOSS = 600.0


class Derivatives(NamedTuple):
    """`loss` has the shape (n_rows,), and the others (n_rows, n_functions)."""

    loss: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray


class SmoothOutcome(Outcome):
    """One leading function, under a convex loss that is never negative."""

    has_own_criterion = True
    has_function_for_each_stratum = False

    @abstractmethod
    def derivatives(self, values: np.ndarray, y: np.ndarray) -> Derivatives: ...

    def dispersion(self, mean_loss: float) -> float:
        """What the loss must be divided by to be a log likelihood."""
        return 1.0

    @property
    def n_targets(self) -> int:
        return 1

    @property
    def n_free_functions(self) -> int:
        return self.n_functions  # also where a later base would have one fewer

    def likelihood(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.exp(-np.minimum(self.derivatives(values, y).loss, _MOST_LOSS))

    def gradient(self, values: np.ndarray, y: np.ndarray, weight: np.ndarray, fading: np.ndarray) -> np.ndarray:
        loss, gradient, _ = self.derivatives(values, y)
        pull = weight.astype(float)
        fades = np.flatnonzero(fading)
        pull[fades] *= np.minimum(1, np.exp(-loss[fades]) / fading[fades])
        return gradient * pull[:, None]

    def curvature(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.derivatives(values, y).curvature

    def gradient_variance(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.derivatives(values, y).gradient ** 2

    def errors(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.column_stack([self.row_errors(own, y) for own in values.swapaxes(0, 1)])

    def row_errors(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """`errors` for one candidate."""
        return self.derivatives(values, y).loss

    def penalty_unit(self, criterion: float) -> float:
        return abs(criterion) / USUAL_BRIER

    def fit_recalibration(self, values: np.ndarray, y: np.ndarray, shares: np.ndarray, n_rows: float) -> Recalibration:
        counts = n_rows * shares / max(shares.sum(), 1e-300)
        magnitudes = np.abs(counts) + 1e-300
        first = self.derivatives(values, y)
        pivot = np.average(values, axis=0, weights=magnitudes * first.curvature[:, 0] + 1e-300)
        centred = values - pivot
        dispersion = self.dispersion(np.average(first.loss, weights=magnitudes))
        stiffness = np.repeat([RECALIBRATION_STIFFNESS, _BENDING_STIFFNESS], [2, self.n_functions - 1])

        def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            turned = np.exp(parameters[0]) * centred
            loss, gradient, _ = self.derivatives(turned + pivot + parameters[1:], y)
            slopes = np.append(counts @ (gradient * turned).sum(axis=1), counts @ gradient)
            return (
                counts @ loss / dispersion + stiffness @ parameters**2,
                slopes / dispersion + 2 * stiffness * parameters,
            )

        start = np.zeros(1 + self.n_functions)
        bounds = [(-4, 1), (-2, 2)] + [(-6, 6)] * (self.n_functions - 1)  # negative weights leave the loss unbounded
        log_slope, *shift = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-6).x
        slope = float(np.exp(log_slope))
        return Recalibration(slope, (1 - slope) * pivot + shift)
