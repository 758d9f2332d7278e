"""Decision boundary instability: the variance of a linear boundary's position, averaged over rows."""

import numpy as np
from scipy.linalg import null_space


def dbi(
    theta: np.ndarray, refits: np.ndarray, X: np.ndarray, weight: np.ndarray | None = None, rotate: bool = False
) -> float:
    """The instability of the rule b + wᵀx, with `theta` = (b, w), from its `refits`, one in each row.

    Each row of X is projected onto the boundary's direction through the mean row. `rotate` follows the
    paper, which turns the axes so that w is the last; the default gives the same without a new basis.
    """
    share = np.full(len(X), 1 / len(X)) if weight is None else weight / weight.sum()
    w, centre = theta[1:], share @ X
    if not w.any():
        return np.inf  # a constant rule has no boundary
    X, refits = X - centre, np.column_stack([refits[:, 0] + refits[:, 1:] @ centre, refits[:, 1:]])
    if rotate:
        along = null_space(w[None])
        X, refits = X @ along, np.column_stack([refits[:, 0], refits[:, 1:] @ along])
    else:
        X = X - np.outer(X @ w, w) / (w @ w)
    Z = np.column_stack([np.ones(len(X)), X])
    return max(0.0, float(share @ np.sum(Z @ np.atleast_2d(np.cov(refits.T)) * Z, axis=1) / (w @ w)))
