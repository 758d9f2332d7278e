"""Classes under the logistic link: probabilities, the gradient of the log loss, and recalibration."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from drkm4mc.compiling import compiled
from drkm4mc.outcomes.one_vs_rest import indicators, winners
from drkm4mc.outcomes.recalibration import Recalibration

MATERIAL_DISTANCE = 0.05  # the mean difference of the two estimands' probabilities that matters: noise against bias
MATERIAL_RELATIVE_DISTANCE = 0.25  # or this much of a constant prediction's error, if that is less
RECALIBRATION_PRIOR = (4.0, 4.0)  # the Brier score, summed, that a unit of log slope or of offset must gain


def class_probabilities(log_odds: np.ndarray) -> np.ndarray:
    """Probabilities of shape (n_rows, n_classes). The largest is always that of the class that `winners` gives."""
    if log_odds.shape[1] > 1:
        return softmax(log_odds, axis=1)
    probabilities = expit(log_odds * [-1, 1])
    is_tie = probabilities[:, 0] == probabilities[:, 1]
    if is_tie.any():
        probabilities[is_tie, winners(log_odds[is_tie])] = np.nextafter(0.5, 1)
    return probabilities


def material_risk(rate: float) -> float:
    """The difference in risk that matters. A rare outcome's risks are all small, so for it a smaller one does."""
    return min(MATERIAL_DISTANCE, MATERIAL_RELATIVE_DISTANCE * rate)


def log_odds_of(probabilities: np.ndarray) -> np.ndarray:
    """The inverse: shape (n_rows, n_functions)."""
    logs = np.log(np.maximum(probabilities, 1e-300))
    return np.diff(logs, axis=1) if logs.shape[1] == 2 else logs - logs.mean(axis=1, keepdims=True)


@compiled(nogil=True, error_model="numpy")
def log_loss_gradient(values: np.ndarray, y: np.ndarray, weight: np.ndarray, fading: np.ndarray) -> np.ndarray:
    """The loss's derivative in `values`, shape (n_points, n_functions). It fades where P(y) is below `fading`."""
    n_points, n_functions = values.shape
    residuals = np.empty((n_points, n_functions))
    for point in range(n_points):
        if n_functions == 1:
            probability = 1 / (1 + np.exp(-values[point, 0]))
            likelihood = probability if y[point] else 1 - probability
            residuals[point, 0] = probability - y[point]
        else:
            largest = values[point].max()
            total = 0.0
            for label in range(n_functions):
                residuals[point, label] = np.exp(values[point, label] - largest)
                total += residuals[point, label]
            for label in range(n_functions):
                residuals[point, label] /= total
            likelihood = residuals[point, y[point]]
            residuals[point, y[point]] -= 1
        pull = weight[point] * likelihood / fading[point] if likelihood < fading[point] else weight[point]
        for label in range(n_functions):
            residuals[point, label] *= pull
    return residuals


def recalibrate_log_odds(log_odds: np.ndarray, y: np.ndarray, shares: np.ndarray, n_rows: float) -> Recalibration:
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
    is_class = indicators(y, probabilities.shape[1])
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
    return Recalibration(slope, (1 - slope) * pivot + shift)
