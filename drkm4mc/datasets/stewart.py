"""The data of the two simulations of Stewart, Zeng & Wu (2018). docs/studies.md lists our choices in them."""

from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri
from scipy.stats import chi2

from drkm4mc.datasets.gaps import probabilities_with_mean

# Simulation 2
BAYES_RISK_2 = 0.15
INCOMPLETE_2 = 0.7  # the share of rows with a gap
COLUMNS_2 = 20


def two_normals(n: int, p: int, bayes: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Simulation 1: two equal classes, as far apart as the Bayes risk asks. X has shape (n, p), and y is ±1."""
    index = np.arange(p)
    lag = np.abs(index[:, None] - index)
    covariance = np.where(lag == 0, 1, 0.2 / np.maximum(lag, 1))

    direction = (-1.0) ** index / (index + 1)
    mahalanobis_length = np.sqrt(direction @ np.linalg.solve(covariance, direction))
    separation = 2 * ndtri(1 - bayes)
    shift = separation / mahalanobis_length * direction

    y = np.repeat([1, -1], n // 2)
    noise = rng.standard_normal((len(y), p)) @ np.linalg.cholesky(covariance).T
    return noise + np.outer(y < 0, shift), y


def first_column_gaps(
    X: np.ndarray, y: np.ndarray, mechanism: str, beta: float, rate: float, rng: np.random.Generator
) -> np.ndarray:
    """Simulation 1: a copy of X, shape (n, p), with a share `rate` of its first column missing.

    The second column drives the gaps under MAR, and the first under MNAR. An "_XY" mechanism multiplies it by y.
    """
    driver = X[:, 1] if mechanism.startswith("MAR") else X[:, 0]
    score = beta * driver
    if mechanism.endswith("Y"):
        score = score * y
    is_missing = rng.random(len(y)) < probabilities_with_mean(score, rate)
    X = X.copy()
    X[is_missing, 0] = np.nan
    return X


@cache
def _signal(boundary: str) -> tuple[float, float]:
    """The γ and δ that give balanced classes and the stated Bayes risk, by quadrature over the score."""
    levels = (np.arange(1000) + 0.5) / 1000
    if boundary == "linear":
        score = ndtri(levels) * np.sqrt(COLUMNS_2)
    else:
        last_column = 10 + ndtri(levels[5::10, None] - 0.0005)  # at the midpoints of 100 equal slices
        squared_radius = chi2.ppf(levels, COLUMNS_2 - 1)
        score = np.ravel(last_column - squared_radius)

    def balancing_delta(gamma: float) -> float:
        return brentq(lambda delta: expit(gamma * (delta + score)).mean() - 0.5, -50, 50)

    def bayes_risk(gamma: float) -> float:
        return expit(-gamma * np.abs(balancing_delta(gamma) + score)).mean()

    gamma = brentq(lambda gamma: bayes_risk(gamma) - BAYES_RISK_2, 0.01, 10)
    return gamma, balancing_delta(gamma)


def logistic_boundary(n: int, boundary: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Simulation 2: independent normal columns with mean 10, and a linear or spherical boundary.

    X has shape (n, 20), and y is ±1.
    """
    X = 10 + rng.standard_normal((n, COLUMNS_2))
    if boundary == "linear":
        score = (X - 10).sum(axis=1)
    else:
        squared_radius = ((X[:, :-1] - 10) ** 2).sum(axis=1)
        score = X[:, -1] - squared_radius
    gamma, delta = _signal(boundary)
    probability = expit(gamma * (delta + score))
    y = np.where(rng.random(n) < probability, 1, -1)
    return X, y


def chained_gaps(X: np.ndarray, y: np.ndarray, mechanism: str, beta: float, rng: np.random.Generator) -> np.ndarray:
    """Simulation 2: a copy of X, shape (n, p), with gaps in every column but the last.

    Each goes missing according to the next one's distance from 10. An "_XY" mechanism multiplies that by y.
    """
    score = beta * (X[:, 1:] - 10)
    if mechanism.endswith("Y"):
        score = score * y[:, None]

    def incomplete_share(alpha: float) -> float:
        return 1 - expit(-alpha - score).prod(axis=1).mean()

    alpha = brentq(lambda alpha: incomplete_share(alpha) - INCOMPLETE_2, -100, 100)
    is_missing = rng.random(score.shape) < expit(alpha + score)
    X = X.copy()
    X[:, :-1][is_missing] = np.nan
    return X
