"""Slow, obvious versions of the mathematics, written without the package."""

import numpy as np
import quadprog
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

PAPER = {"standardize": False, "fit_intercept": False, "loss": "hinge", "cv": None, "tol": 1e-12}


def kernel(name, A, B, sigma):
    return A @ B.T if name == "linear" else np.exp(-sigma * cdist(A, B, "sqeuclidean"))


def box_qp(hessian, upper):
    """Maximise sum(a) - a'Ha/2 over 0 <= a <= upper, by proximal steps so that H may be singular."""
    n, ridge = len(upper), 1e-6 * hessian.diagonal().mean()
    fixed = np.flatnonzero(upper == 0)
    free = np.flatnonzero(upper > 0)
    identity = np.eye(n)
    limits = np.hstack([identity[:, fixed], identity[:, free], -identity[:, free]])
    bounds = np.concatenate([np.zeros(n), -upper[free]])
    a = np.zeros(n)
    for _ in range(6):
        a = quadprog.solve_qp(hessian + ridge * identity, 1 + ridge * a, limits, bounds, len(fixed))[0]
    return a


def appendix_a(K, mu, nu, lam):
    """Kernel coefficients from the paper's dual in all 2N variables."""
    N = len(K)
    a = box_qp(np.block([[K, -K], [-K, K]]), np.concatenate([mu, nu]) / (2 * N * lam))
    return a[:N] - a[N:]


def loss_slope(name, u, gamma=0.5):
    if name == "lum":
        return np.where(u < gamma, -1, -(((1 - gamma) / (np.maximum(u, gamma) - 2 * gamma + 1)) ** 2))
    return {"quadratic": 2 * (u - 1), "logistic": -1 / (1 + np.exp(u)), "exponential": -np.exp(-u)}[name]


class FixedImputer:
    """Fills column 1 with a known function of column 0, so that a test can rebuild the sample."""

    def fit(self, X, y):
        return self

    def draw(self, X, y, m, rng):
        out = np.repeat(X[:, None], m, axis=1)
        out[:, :, 1] = np.sin(7 * X[:, :1] + np.arange(m))
        return out


def auc_within_folds(is_positive, scores, folds):
    """scikit-learn's AUC in each fold, weighted by the fold's pairs over its rows."""
    held = [rows for _, rows in folds.split(scores)]
    weights = [is_positive[rows].sum() * (~is_positive[rows]).sum() / len(rows) for rows in held]
    return np.average([roc_auc_score(is_positive[rows], scores[rows]) for rows in held], weights=weights)
