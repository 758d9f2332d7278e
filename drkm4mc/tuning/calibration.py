"""Class probabilities from decision values, calibrated out of fold under signed weights."""

import numpy as np
from scipy.special import expit, softmax

_SLOPES = np.geomspace(0.02, 60, 64)  # per root mean square of the decision values
_LEAST_SIDE = 30  # subjects needed on each side of the boundary for it to get its own slope


def probabilities(values: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """A logistic curve with a slope for each side of 0, or a softmax for more than two classes.

    Neither has an offset, so the likeliest class is always the predicted one.
    """
    if values.shape[1] > 1:
        return softmax(slopes[0] * values, axis=1)
    f = values[:, 0]
    winner = np.maximum(expit(np.where(f < 0, -slopes[0], slopes[1]) * f), np.nextafter(0.5, 1))
    return np.where((f < 0)[:, None] == [True, False], winner[:, None], 1 - winner[:, None])


def fit_slopes(values: np.ndarray, y: np.ndarray, shares: np.ndarray, n: int) -> np.ndarray:
    """The slopes of least Brier score on held-out points from n subjects.

    The log loss would not do: it is unbounded, so a negative weight could drive it to minus infinity.
    """
    classes = max(2, values.shape[1])
    targets = (n * (y[:, None] == np.arange(classes)) + 1) / (n + classes)  # never quite certain
    candidates = _SLOPES / max(np.sqrt(np.mean(values**2)), 1e-100)
    sides = shares * np.stack([values[:, 0] < 0, values[:, 0] >= 0])
    scores = np.array(
        [sides @ ((probabilities(values, np.array([a, a])) - targets) ** 2).sum(axis=1) for a in candidates]
    )
    if classes > 2 or n * sides.sum(axis=1).min() < _LEAST_SIDE * shares.sum():
        return np.repeat(candidates[scores.sum(axis=1).argmin()], 2)
    return candidates[scores.argmin(axis=0)]
