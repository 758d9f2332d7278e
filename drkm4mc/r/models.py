"""The two nuisance models that the R repository keeps as saved closures."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.special import expit

from drkm4mc.r.random import rnorm


def _glm(design: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Logistic regression with the start and stopping rule of R's glm, which decide its last digits."""
    eta = np.log(3) * (2 * outcome - 1)
    mu, deviance = expit(eta), 2 * len(eta) * np.log(4 / 3)
    for _ in range(25):
        root = np.sqrt(mu * (1 - mu))
        coef = np.linalg.lstsq(design * root[:, None], root * eta + (outcome - mu) / root)[0]
        eta = design @ coef
        mu = np.where(np.abs(eta) > 30, expit(np.sign(eta) * -np.log(np.finfo(float).eps)), expit(eta))
        before, deviance = deviance, -2 * np.log(np.where(outcome == 1, mu, 1 - mu)).sum()
        if abs(deviance - before) < 1e-8 * (deviance + 0.1):
            break
    return coef


def ModelPS1(R: Any, X: Any, Y: Any) -> Callable[[Any, Any], np.ndarray]:
    """Logistic regression of R on y times the mean of the first two standardised columns.

    With a single column, the regression is on that column alone, without y.
    """
    X = np.asarray(X, float).reshape(len(R), -1)[:, :2]
    centre, spread = X.mean(axis=0), X.std(axis=0, ddof=1)
    spread[spread == 0] = 1

    def design(x: Any, y: Any) -> np.ndarray:
        x = np.asarray(x, float).reshape(np.size(y), -1)
        term = x[:, 0] if len(centre) == 1 else ((x[:, :2] - centre) / spread).mean(axis=1) * np.asarray(y)
        return np.column_stack([np.ones(len(x)), term])

    coef = _glm(design(X, Y), np.asarray(R, float))
    return lambda x, y: expit(design(x, y) @ coef)


def ModelImp1(X: Any, Y: Any, V: Any) -> Callable[[int, Any, float], np.ndarray]:
    """Least squares of V on (1, X, y), with normal residuals of maximum-likelihood covariance."""
    design, V = np.column_stack([np.ones(len(Y)), X, Y]), np.asarray(V, float).reshape(len(Y), -1)
    slopes = np.linalg.lstsq(design, V)[0]
    residuals = V - design @ slopes
    values, vectors = eigh(residuals.T @ residuals / len(V), driver="evr")
    root = (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1]  # largest first, as in MASS::mvrnorm

    def draw(B: int, x: Any, y: float) -> np.ndarray:
        out = np.full((B, len(root) + 1), float(y))
        mean = slopes[0] + np.ravel(x) @ slopes[1:-1] + y * slopes[-1]
        out[:, :-1] = mean + (root @ rnorm(B * len(root)).reshape(-1, B)).T
        return out

    return draw
