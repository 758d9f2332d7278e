"""Newton's method for a model's score equations, and noticing designs that have no one finite solution."""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from drkm4mc.inference.models.model import RegressionModel

_MOST_STEPS = 25
_MOST_HALVINGS = 12
_TOLERANCE = 1e-5  # of a step. Convergence is quadratic, so the last one leaves about the square of this
_LEAST_NEW_VARIANCE = 1e-9


class NoSolutionError(ValueError):
    """`drifting` marks the coefficients that were still moving, as they do under separation."""

    def __init__(self, drifting: np.ndarray) -> None:
        super().__init__("The score equations have no finite solution.")
        self.drifting = drifting


def solve(model: RegressionModel, weight: np.ndarray) -> np.ndarray:
    """The coefficients, for a standardised design. A step is halved until it brings the score nearer to 0."""
    with np.errstate(all="ignore"):  # a step may overflow, and is then halved
        coefficients = np.append(model.null_intercepts(weight), np.zeros(model.design.shape[1]))
        score, information = model.equations(coefficients, weight)
        step = np.zeros(len(coefficients))
        for _ in range(_MOST_STEPS):
            try:
                factor = cho_factor(information)
            except (LinAlgError, ValueError):
                break
            step = cho_solve(factor, score)
            if np.abs(step).max() < _TOLERANCE * (1 + np.abs(coefficients).max()):
                return coefficients + step
            distance = score @ step
            for length in 0.5 ** np.arange(_MOST_HALVINGS):
                score, information = model.equations(coefficients + length * step, weight)
                if score @ cho_solve(factor, score, check_finite=False) < distance:
                    break
            coefficients = coefficients + length * step
    raise NoSolutionError(np.abs(step) > 0.05 * np.abs(step).max())


def collinear_columns(standardised: np.ndarray) -> np.ndarray:
    """A mask of the first set of columns that are constant, or of which one is a combination of the others."""
    centred = standardised - standardised.mean(axis=0)
    covariance = centred.T @ centred / len(centred)
    if np.linalg.eigvalsh(covariance).min(initial=1) > _LEAST_NEW_VARIANCE:
        return np.zeros(len(covariance), bool)
    for count in range(1, len(covariance) + 1):
        variances, axes = np.linalg.eigh(covariance[:count, :count])
        if variances[0] <= _LEAST_NEW_VARIANCE:
            break
    return np.pad(np.abs(axes[:, 0]) > 1e-4, (0, len(covariance) - count))
