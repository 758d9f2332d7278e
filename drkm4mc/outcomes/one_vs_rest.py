"""Classes as ±1 labels and back: one decision function for two classes, and one for each class if there are more."""

import numpy as np
from scipy.special import expit, softmax


def count_functions(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


def signs(y: np.ndarray, n_classes: int) -> np.ndarray:
    """The ±1 labels of each decision function, shape (n_functions, n_rows), from class numbers."""
    positive_class = np.arange(n_classes) if n_classes > 2 else np.array([1])
    return np.where(y == positive_class[:, None], 1.0, -1.0)


def class_columns(y: np.ndarray, n_classes: int) -> np.ndarray:
    """The same as columns of a design matrix, shape (n_rows, n_functions)."""
    return np.ascontiguousarray(signs(y, n_classes).T)


def winners(values: np.ndarray) -> np.ndarray:
    """Class numbers from decision values of shape (..., n_functions). With two classes, 0 counts as positive."""
    if values.shape[-1] == 1:
        return (values[..., 0] >= 0).astype(int)
    return values.argmax(axis=-1)


def margins(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """By how much each point's own class wins.

    Parameters
    ----------
    values : ndarray of shape (n_points, n_candidates, n_functions)
    y : ndarray of shape (n_points,)

    Returns
    -------
    ndarray of shape (n_points, n_candidates)
    """
    if values.shape[-1] == 1:
        return values[..., 0] * class_columns(y, 2).astype(values.dtype)
    is_true_class = class_columns(y, values.shape[-1])[:, None] > 0
    true_class = np.where(is_true_class, values, 0).sum(axis=-1)
    best_rival = np.where(is_true_class, -np.inf, values).max(axis=-1)
    return (true_class - best_rival) / 2


def class_probabilities(log_odds: np.ndarray) -> np.ndarray:
    """Probabilities of shape (n_rows, n_classes). The largest is always that of the class that `winners` gives."""
    if log_odds.shape[1] > 1:
        return softmax(log_odds, axis=1)
    probabilities = expit(log_odds * [-1, 1])
    is_tie = probabilities[:, 0] == probabilities[:, 1]
    if is_tie.any():
        probabilities[is_tie, winners(log_odds[is_tie])] = np.nextafter(0.5, 1)
    return probabilities


def log_odds_of(probabilities: np.ndarray) -> np.ndarray:
    """The inverse: shape (n_rows, n_functions)."""
    logs = np.log(np.maximum(probabilities, 1e-300))
    return np.diff(logs, axis=1) if logs.shape[1] == 2 else logs - logs.mean(axis=1, keepdims=True)


def squeeze(values: np.ndarray) -> np.ndarray:
    """Decision values in scikit-learn's shape: (n_rows,) for two classes."""
    return values[:, 0] if values.shape[1] == 1 else values
