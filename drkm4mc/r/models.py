"""The two nuisance models that the R repository keeps as saved closures."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from scipy.special import expit

from drkm4mc.r.random import rnorm

# The defaults of R's glm.control, and the log-odds beyond which its logit link saturates.
_GLM_ITERATIONS = 25
_GLM_TOL = 1e-8
_GLM_LARGEST_LOG_ODDS = 30


def _inverse_logit(log_odds: np.ndarray) -> np.ndarray:
    """As in R, where extreme probabilities stay a machine epsilon from 0 and 1."""
    saturated = np.sign(log_odds) * -np.log(np.finfo(float).eps)
    return expit(np.where(np.abs(log_odds) > _GLM_LARGEST_LOG_ODDS, saturated, log_odds))


def _glm(design: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Logistic regression with the start and stopping rule of R's glm, which decide its last digits.

    `design` has shape (n_rows, n_terms), `outcome` shape (n_rows,), and the result shape (n_terms,).
    """
    log_odds = np.log(3) * (2 * outcome - 1)  # each row starts with a chance of 3/4 for its outcome
    probability = expit(log_odds)
    deviance = 2 * len(outcome) * np.log(4 / 3)
    for _ in range(_GLM_ITERATIONS):
        root_weight = np.sqrt(probability * (1 - probability))
        working_response = root_weight * log_odds + (outcome - probability) / root_weight
        coef = np.linalg.lstsq(design * root_weight[:, None], working_response)[0]
        log_odds = design @ coef
        probability = _inverse_logit(log_odds)
        previous_deviance = deviance
        deviance = -2 * np.log(np.where(outcome == 1, probability, 1 - probability)).sum()
        if abs(deviance - previous_deviance) < _GLM_TOL * (deviance + 0.1):
            break
    return coef


def ModelPS1(R: ArrayLike, X: ArrayLike, Y: ArrayLike) -> Callable[[ArrayLike, ArrayLike], np.ndarray]:
    """Fit the R package's propensity model. Pass this function itself as `PSFunPath`.

    It is a logistic regression of R on y times the mean of the first two standardised columns. With a single
    column, the regression is on that column alone, without y.

    Parameters
    ----------
    R : array-like of shape (n_rows,)
        1 where the row is observed, and 0 where it is not.
    X : array-like of shape (n_rows, n_columns) or (n_rows,)
        The columns that all these rows have.
    Y : array-like of shape (n_rows,)
        The labels, -1 or 1.

    Returns
    -------
    callable
        A function of `(x, y)`, shaped as `X` and `Y` are for any number of rows. It returns P(R = 1 | x, y),
        shape (n_new_rows,).
    """
    outcome = np.asarray(R, float)
    columns = np.asarray(X, float).reshape(len(outcome), -1)[:, :2]
    centre = columns.mean(axis=0)
    spread = columns.std(axis=0, ddof=1)
    spread[spread == 0] = 1

    def design(x: ArrayLike, y: ArrayLike) -> np.ndarray:
        rows = np.asarray(x, float).reshape(np.size(y), -1)
        if len(centre) == 1:
            term = rows[:, 0]
        else:
            standardised = (rows[:, :2] - centre) / spread
            term = standardised.mean(axis=1) * np.asarray(y)
        return np.column_stack([np.ones(len(rows)), term])

    coef = _glm(design(columns, Y), outcome)

    def propensity(x: ArrayLike, y: ArrayLike) -> np.ndarray:
        return expit(design(x, y) @ coef)

    return propensity


def ModelImp1(X: ArrayLike, Y: ArrayLike, V: ArrayLike) -> Callable[[int, ArrayLike, float], np.ndarray]:
    """Fit the R package's imputation model. Pass this function itself as `IMPFunPath`.

    It is the least-squares regression of V on (1, X, y), with normal residuals of maximum-likelihood covariance.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_observed) or (n_rows,)
        The columns to impute from.
    Y : array-like of shape (n_rows,)
        The labels, -1 or 1.
    V : array-like of shape (n_rows, n_imputed) or (n_rows,)
        The columns to impute, in rows that have them.

    Returns
    -------
    callable
        A function of `(B, x, y)` for one row, where `x` has shape (n_observed,) or is a number. It returns B
        draws of V, each followed by y: shape (B, n_imputed + 1). It draws with `rnorm`.
    """
    n_rows = np.shape(Y)[0]
    design = np.column_stack([np.ones(n_rows), X, Y])
    targets = np.asarray(V, float).reshape(n_rows, -1)
    n_imputed = targets.shape[1]
    coef = np.linalg.lstsq(design, targets)[0]
    residuals = targets - design @ coef
    eigenvalues, eigenvectors = eigh(residuals.T @ residuals / n_rows, driver="evr")
    # Largest first, as in MASS::mvrnorm.
    covariance_root = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)))[:, ::-1]

    def draw(B: int, x: ArrayLike, y: float) -> np.ndarray:
        mean = coef[0] + np.ravel(x) @ coef[1:-1] + y * coef[-1]
        noise = covariance_root @ rnorm(B * n_imputed).reshape(-1, B)
        draws = np.full((B, n_imputed + 1), float(y))
        draws[:, :-1] = mean + noise.T
        return draws

    return draw
