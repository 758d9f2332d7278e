"""The paper's three data-generating models, with the misprints of its Table 1 corrected."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from drkm4mc.options import check_choice, check_count, make_rng

MISSING_COLUMNS = {1: [1], 2: [8, 9], 3: [8, 12, 16, 17, 18, 19]}
DRIVING_COLUMNS = {1: [0], 2: [0, 1], 3: [0, 1, 2, 3, 4, 5]}  # their mean drives the gaps


@dataclass(frozen=True)
class SimulatedData:
    """A sample from one of the paper's models, as `gen_data` returns it.

    Attributes
    ----------
    X : ndarray of shape (n, n_columns)
        The covariates, with NaN for gaps.
    y : ndarray of shape (n,)
        The labels, ±1.
    X_full : ndarray of shape (n, n_columns)
        The covariates before the gaps were made.
    propensity : ndarray of shape (n,)
        The true probability that each row is complete.
    probability : ndarray of shape (n,)
        The true probability that each label is +1.
    """

    X: np.ndarray
    y: np.ndarray
    X_full: np.ndarray
    propensity: np.ndarray
    probability: np.ndarray


def gen_data(
    model: int = 1, n: int = 200, random_state: int | Sequence[int] | np.random.Generator | None = None
) -> SimulatedData:
    """Draw n rows, labelled ±1, from a model of Liu & Goldberg (2023).

    Parameters
    ----------
    model : {1, 2, 3}, default=1
        The models have 2, 10 and 20 columns, of which 1, 2 and 6 go missing together.
    n : int, default=200
        Number of rows.
    random_state : int, sequence of int, numpy Generator or None, default=None
        Seeds the covariates, the labels and the gaps.

    Returns
    -------
    SimulatedData
        The rows with and without gaps, shape (n, n_columns), their labels, and the true probabilities.

    References
    ----------
    Liu, T. and Goldberg, Y. (2023). Kernel machines with missing covariates. doi:10.1214/23-EJS2158.

    Examples
    --------
    >>> import drkm4mc as km
    >>> import numpy as np
    >>> data = km.gen_data(model=2, n=100, random_state=0)
    >>> data.X.shape
    (100, 10)
    >>> np.flatnonzero(np.isnan(data.X).any(axis=0)).tolist()
    [8, 9]
    """
    check_choice("model", model, MISSING_COLUMNS)
    n = check_count("n", n)
    rng = make_rng(random_state)

    covariates = _MODELS[model](n, rng)
    y = np.where(rng.random(n) < covariates.probability, 1, -1)

    propensity = _propensity(model, covariates.driver, y)
    incomplete_rows = np.flatnonzero(rng.random(n) >= propensity)
    X = covariates.Z.copy()
    X[incomplete_rows[:, None], MISSING_COLUMNS[model]] = np.nan
    return SimulatedData(X=X, y=y, X_full=covariates.Z, propensity=propensity, probability=covariates.probability)


class _Covariates(NamedTuple):
    """Complete rows, and what a model derives from them."""

    Z: np.ndarray  # shape (n, n_columns)
    probability: np.ndarray  # P(y = 1), shape (n,)
    driver: np.ndarray  # the standardised mean of the driving columns, shape (n,)


def _model_1(n: int, rng: np.random.Generator) -> _Covariates:
    Z = rng.standard_normal((n, 2))
    probability = ndtr(5 * (Z[:, 0] ** 2 - Z[:, 1] ** 2) + 1)
    return _Covariates(Z, probability, driver=Z[:, 0])


def _model_2(n: int, rng: np.random.Generator) -> _Covariates:
    Z, driver = _correlated_normals(n, 10, DRIVING_COLUMNS[2], rng)
    squared_radius = ((Z[:, :9] - 1) ** 2).sum(axis=1)
    probability = expit((6.3 + Z[:, 9] - squared_radius) / 8)
    return _Covariates(Z, probability, driver)


def _model_3(n: int, rng: np.random.Generator) -> _Covariates:
    Z, driver = _correlated_normals(n, 17, DRIVING_COLUMNS[3], rng)
    derived = np.column_stack([Z[:, j : j + 3].sum(axis=1) + Z[:, j + 3] ** 2 for j in (5, 9, 13)])
    squared_radius = ((Z - 1) ** 2).sum(axis=1)
    probability = expit(-(20 + derived.mean(axis=1) - squared_radius) / 10)
    return _Covariates(np.hstack([Z, derived]), probability, driver)


_MODELS = {1: _model_1, 2: _model_2, 3: _model_3}


def _correlated_normals(
    n: int, n_columns: int, driving_columns: list[int], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Normal rows, shape (n, n_columns), and the standardised mean of their driving columns, shape (n,)."""
    index = np.arange(n_columns)
    lag = np.abs(index[:, None] - index)
    omega = np.where(lag == 0, 1, 0.1 / np.maximum(lag, 1))
    noise = rng.standard_normal((n, n_columns))
    Z = (1 + noise) @ omega
    loading = omega[driving_columns].mean(axis=0)
    driver = noise @ loading / np.linalg.norm(loading)
    return Z, driver


def _propensity(model: int, driver: np.ndarray, y: np.ndarray) -> np.ndarray:
    """P(row is complete), shape (n,)."""
    if model == 1:
        return expit(-1.5 + 4 * driver * y)
    if model == 2:
        return expit(-0.5 + 3 * (y + 1) * driver)
    return expit(-0.5 + y * driver)
