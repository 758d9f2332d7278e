"""Decision boundary instability: the variance of a linear boundary's position, averaged over rows."""

import numpy as np
from scipy.linalg import null_space


def dbi(
    theta: np.ndarray, refits: np.ndarray, X: np.ndarray, weight: np.ndarray | None = None, rotate: bool = False
) -> float:
    """The decision boundary instability of the rule b + wᵀx, from its refits.

    Each row of X is projected onto the boundary's direction through the mean row.

    Parameters
    ----------
    theta : ndarray of shape (1 + n_columns,)
        The rule, as (b, w).
    refits : ndarray of shape (n_refits, 1 + n_columns)
        The same for each refit.
    X : ndarray of shape (n_rows, n_columns)
        The rows to average over.
    weight : ndarray of shape (n_rows,), default=None
        The rows' weights. By default they are equal.
    rotate : bool, default=False
        Follow the paper, which turns the axes so that w is the last. The default gives the same without
        a new basis.

    Returns
    -------
    float
        The mean variance of the boundary's position, in the squared units of X. Infinite if w is zero.
    """
    w = theta[1:]
    if not w.any():
        return np.inf  # a constant rule has no boundary
    share = np.full(len(X), 1 / len(X)) if weight is None else weight / weight.sum()

    centre = share @ X
    centred = X - centre
    slopes = refits[:, 1:]
    intercepts = refits[:, 0] + slopes @ centre

    if rotate:
        boundary_basis = null_space(w[None])
        projected = centred @ boundary_basis
        slopes = slopes @ boundary_basis
    else:
        projected = centred - np.outer(centred @ w, w) / (w @ w)

    rules = np.column_stack([intercepts, slopes])
    covariance = np.atleast_2d(np.cov(rules.T))
    design = np.column_stack([np.ones(len(X)), projected])
    value_variance = np.sum(design @ covariance * design, axis=1)
    position_variance = share @ value_variance / (w @ w)
    return max(0.0, float(position_variance))
