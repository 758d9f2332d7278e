"""Class probabilities from decision values, calibrated out of fold under signed weights."""

import numpy as np
from scipy.special import expit, softmax

from drkm4mc.outcomes.one_vs_rest import indicators

CALIBRATION_SLOPES = (0.02, 60.0, 64)  # from, to and how many, per root mean square of the decision values
ROWS_FOR_A_SLOPE_PER_SIDE = 30  # on each side of the boundary: an asymmetric curve against its noise


def calibrated_probabilities(values: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """A logistic curve with a slope for each side of 0, or a softmax for more than two classes.

    Neither has an offset, so the likeliest class is always the predicted one.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_functions)
    slopes : ndarray of shape (2,)
        Below 0 and above it.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)
    """
    if values.shape[1] > 1:
        return softmax(slopes[0] * values, axis=1)
    f = values[:, 0]
    negative = f < 0
    log_odds = np.where(negative, -slopes[0], slopes[1]) * f
    of_predicted = np.maximum(expit(log_odds), np.nextafter(0.5, 1))[:, None]
    is_predicted = np.column_stack([negative, ~negative])
    return np.where(is_predicted, of_predicted, 1 - of_predicted)


def fit_slopes(values: np.ndarray, y: np.ndarray, shares: np.ndarray, n: int) -> np.ndarray:
    """The slopes of least Brier score on held-out points from n subjects.

    The log loss would not do: it is unbounded, so a negative weight could drive it to minus infinity.
    """
    n_classes = max(2, values.shape[1])
    targets = (n * indicators(y, n_classes) + 1) / (n + n_classes)  # never quite certain
    candidates = np.geomspace(*CALIBRATION_SLOPES) / max(np.sqrt(np.mean(values**2)), 1e-100)
    shares_by_side = shares * np.stack([values[:, 0] < 0, values[:, 0] >= 0])

    def brier_by_side(slope: float) -> np.ndarray:
        misses = calibrated_probabilities(values, np.array([slope, slope])) - targets
        return shares_by_side @ (misses**2).sum(axis=1)

    scores = np.array([brier_by_side(slope) for slope in candidates])
    a_side_is_thin = n * shares_by_side.sum(axis=1).min() < ROWS_FOR_A_SLOPE_PER_SIDE * shares.sum()
    if n_classes > 2 or a_side_is_thin:
        return np.repeat(candidates[scores.sum(axis=1).argmin()], 2)
    return candidates[scores.argmin(axis=0)]
