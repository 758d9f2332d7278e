"""Classes as ±1 labels and back: one decision function for two classes, and one for each class if there are more."""

import numpy as np


def count_functions(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


def indicators(y: np.ndarray, n_classes: int) -> np.ndarray:
    """Whether each row is of each class, shape (n_rows, n_classes)."""
    return y[:, None] == np.arange(n_classes)


def signs(y: np.ndarray, n_classes: int) -> np.ndarray:
    """The ±1 labels of each decision function, shape (n_functions, n_rows), from class numbers."""
    return np.ascontiguousarray(class_columns(y, n_classes).T)


def class_columns(y: np.ndarray, n_classes: int) -> np.ndarray:
    """The same as columns of a design matrix, shape (n_rows, n_functions)."""
    return np.where(indicators(y, n_classes)[:, -count_functions(n_classes) :], 1.0, -1.0)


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


def squeeze(values: np.ndarray) -> np.ndarray:
    """Decision values in scikit-learn's shape: (n_rows,) for two classes."""
    return values[:, 0] if values.shape[1] == 1 else values
