"""The paper's three data-generating models, with the misprints of its Table 1 corrected."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from drkm4mc.options import check_choice, check_count

MISSING_COLUMNS = {1: [1], 2: [8, 9], 3: [8, 12, 16, 17, 18, 19]}
DRIVING_COLUMNS = {1: [0], 2: [0, 1], 3: [0, 1, 2, 3, 4, 5]}  # their mean drives the gaps


@dataclass(frozen=True)
class SimulatedData:
    """`X` is `X_full` with NaN for gaps; `propensity` is P(row is complete) and `probability` is P(y = 1)."""

    X: np.ndarray
    y: np.ndarray
    X_full: np.ndarray
    propensity: np.ndarray
    probability: np.ndarray


def gen_data(model: int = 1, n: int = 200, random_state: Any = None) -> SimulatedData:
    """Draw n rows, labelled ±1, from a model of Liu & Goldberg (2023).

    Parameters
    ----------
    model : {1, 2, 3}
        The models have 2, 10 and 20 columns, of which 1, 2 and 6 go missing together.
    n : int
        Number of rows.
    random_state : int, numpy Generator or None
    """
    check_choice("model", model, MISSING_COLUMNS)
    n, rng = check_count("n", n), np.random.default_rng(random_state)
    if model == 1:
        Z = rng.standard_normal((n, 2))
        probability, driver = ndtr(5 * (Z[:, 0] ** 2 - Z[:, 1] ** 2) + 1), Z[:, 0]
    else:
        index = np.arange(10 if model == 2 else 17)
        lag = np.abs(index[:, None] - index)
        omega = np.where(lag == 0, 1, 0.1 / np.maximum(lag, 1))
        noise = rng.standard_normal((n, len(index)))
        Z = (1 + noise) @ omega
        loading = omega[DRIVING_COLUMNS[model]].mean(axis=0)
        driver = noise @ loading / np.linalg.norm(loading)
        if model == 2:
            probability = expit((6.3 + Z[:, 9] - ((Z[:, :9] - 1) ** 2).sum(axis=1)) / 8)
        else:
            derived = np.column_stack([Z[:, j : j + 3].sum(axis=1) + Z[:, j + 3] ** 2 for j in (5, 9, 13)])
            probability = expit(-(20 + derived.mean(axis=1) - ((Z - 1) ** 2).sum(axis=1)) / 10)
            Z = np.hstack([Z, derived])
    y = np.where(rng.random(n) < probability, 1, -1)
    logit = {1: -1.5 + 4 * driver * y, 2: -0.5 + 3 * (y + 1) * driver, 3: -0.5 + y * driver}[model]
    propensity = expit(logit)
    X = Z.copy()
    X[np.ix_(rng.random(n) >= propensity, MISSING_COLUMNS[model])] = np.nan
    return SimulatedData(X, y, Z, propensity, probability)
