"""Classes as decision functions: one for two classes, and one against the rest for each of more."""

import numpy as np


def signs(y: np.ndarray, n_classes: int) -> np.ndarray:
    """The ±1 labels that each decision function is trained on, one row for each."""
    targets = np.arange(n_classes) if n_classes > 2 else np.array([1])
    return np.where(y == targets[:, None], 1.0, -1.0)


def winners(values: np.ndarray) -> np.ndarray:
    """Class numbers from decision values along the last axis. With two classes, 0 counts as positive."""
    return (values[..., 0] >= 0).astype(int) if values.shape[-1] == 1 else values.argmax(axis=-1)


def margins(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """By how much each point's own class wins, for values indexed by point, candidate and function."""
    if values.shape[-1] == 1:
        return values[..., 0] * (2 * y[:, None] - 1).astype(values.dtype)
    own = (y[:, None] == np.arange(values.shape[-1]))[:, None]
    return (np.where(own, values, 0).sum(axis=-1) - np.where(own, -np.inf, values).max(axis=-1)) / 2


def squeeze(values: np.ndarray) -> np.ndarray:
    """Decision values in scikit-learn's shape."""
    return values[:, 0] if values.shape[1] == 1 else values
