"""The slow reference: the hinge dual handed to quadprog."""

import numpy as np


def solve_with_quadprog(matrix: np.ndarray, y: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """The kernel coefficients that minimise ½‖f‖² + Σ cost·max(0, 1 - y f).

    Parameters
    ----------
    matrix : ndarray of shape (n_points, n_points)
    y, cost : ndarray of shape (n_points,)

    Returns
    -------
    ndarray of shape (n_points,)
    """
    try:
        import quadprog
    except ImportError as error:
        raise ImportError("solver='quadprog' needs the quadprog package: pip install quadprog") from error
    used = np.flatnonzero(cost > 1e-12 * cost.max())
    n = len(used)
    hessian = matrix[np.ix_(used, used)] * np.outer(y[used], y[used])
    # quadprog needs a strictly definite matrix. A ridge that pulls towards the previous answer, rather
    # than towards zero, leaves no bias once the answer stops moving.
    ridge = 1e-7 * max(hessian.diagonal().mean(), 1e-12)
    hessian += ridge * np.eye(n)
    # 0 <= dual <= cost, written as constraintsᵀ dual >= bounds.
    constraints = np.hstack([np.eye(n), -np.eye(n)])
    bounds = np.concatenate([np.zeros(n), -cost[used]])
    dual = np.zeros(n)
    for _ in range(3):
        dual = quadprog.solve_qp(hessian, 1 + ridge * dual, constraints, bounds)[0]
    coef = np.zeros(len(y))
    coef[used] = y[used] * dual
    return coef
