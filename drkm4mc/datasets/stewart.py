"""The data of the two simulations of Stewart, Zeng & Wu (2018). docs/studies.md lists our choices in them."""

from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri
from scipy.stats import chi2

from drkm4mc.datasets.gaps import chances_with_mean

BAYES_RISK_2, INCOMPLETE_2, COLUMNS_2 = 0.15, 0.7, 20


def two_normals(n: int, p: int, bayes: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Simulation 1: two equal classes, as far apart as the Bayes risk asks."""
    j = np.arange(p)
    lag, direction = np.abs(j[:, None] - j), (-1.0) ** j / (j + 1)
    covariance = np.where(lag == 0, 1, 0.2 / np.maximum(lag, 1))
    shift = 2 * ndtri(1 - bayes) / np.sqrt(direction @ np.linalg.solve(covariance, direction)) * direction
    y = np.repeat([1, -1], n // 2)
    return rng.standard_normal((len(y), p)) @ np.linalg.cholesky(covariance).T + np.outer(y < 0, shift), y


def first_column_gaps(
    X: np.ndarray, y: np.ndarray, mechanism: str, beta: float, rate: float, rng: np.random.Generator
) -> np.ndarray:
    score = beta * X[:, int(mechanism.startswith("MAR"))] * (y if mechanism.endswith("Y") else 1)
    X = X.copy()
    X[rng.random(len(y)) < chances_with_mean(score, rate), 0] = np.nan
    return X


@cache
def _signal(boundary: str) -> tuple[float, float]:
    """The γ and δ that give balanced classes and the stated Bayes risk, by quadrature over the score."""
    levels = (np.arange(1000) + 0.5) / 1000
    if boundary == "linear":
        score = ndtri(levels) * np.sqrt(COLUMNS_2)
    else:
        score = np.ravel(10 + ndtri(levels[5::10, None] - 0.0005) - chi2.ppf(levels, COLUMNS_2 - 1))

    def offset(gamma: float) -> float:
        return brentq(lambda delta: expit(gamma * (delta + score)).mean() - 0.5, -50, 50)

    gamma = brentq(lambda gamma: expit(-gamma * np.abs(offset(gamma) + score)).mean() - BAYES_RISK_2, 0.01, 10)
    return gamma, offset(gamma)


def logistic_boundary(n: int, boundary: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Simulation 2: independent normal columns with mean 10, and a linear or spherical boundary."""
    X, (gamma, delta) = 10 + rng.standard_normal((n, COLUMNS_2)), _signal(boundary)
    score = (X - 10).sum(axis=1) if boundary == "linear" else X[:, -1] - ((X[:, :-1] - 10) ** 2).sum(axis=1)
    return X, np.where(rng.random(n) < expit(gamma * (delta + score)), 1, -1)


def chained_gaps(X: np.ndarray, y: np.ndarray, mechanism: str, beta: float, rng: np.random.Generator) -> np.ndarray:
    """Each column but the last goes missing according to the next one's distance from 10."""
    score = beta * (X[:, 1:] - 10) * (y[:, None] if mechanism.endswith("Y") else 1)
    alpha = brentq(lambda alpha: 1 - expit(-alpha - score).prod(axis=1).mean() - INCOMPLETE_2, -100, 100)
    X = X.copy()
    X[:, :-1][rng.random(score.shape) < expit(alpha + score)] = np.nan
    return X
