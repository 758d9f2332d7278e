"""Fitting a normal distribution to each stratum, from rows with gaps.

Columns are put in order of how often they are observed, and each run of them is regressed on the stratum
and the columns before it. With one block or nested patterns a single pass gives the answer. Otherwise
the gaps that break the order are filled by their conditional moments, and the passes repeat (EM).
"""

from typing import NamedTuple

import numpy as np

from drkm4mc.missing.imputation.dense_normals import DenseNormals, expectations
from drkm4mc.missing.imputation.factors import FactorNormals
from drkm4mc.missing.imputation.regression import LEAST_VARIANCE, LinearFit, regress_by_stratum
from drkm4mc.tables.scaling import Scaling

IMPUTER_PASSES = 30  # of EM: time against the last digits
IMPUTER_TOL_RATE = 0.1  # over √n: EM stops once no moment moves by this much. Passes against the last digits
SCORE_PASSES = 6  # of EM: time against the last digits
DENSE_NORMAL_COLUMNS = (30, 100)  # as many as the rows, within these; a wider table gets a factor model

ScoreNormals = DenseNormals | FactorNormals


class _Run(NamedTuple):
    """The ordered columns `start:end`, and the rows whose last observed column is the run's last.

    Attributes
    ----------
    start, end : int
    rows : list of ndarray of shape (n_stratum_rows, n_columns), one for each stratum
    weights : list of ndarray of shape (n_stratum_rows,), one for each stratum
    """

    start: int
    end: int
    rows: list[np.ndarray]
    weights: list[np.ndarray]


class _Parameters(NamedTuple):
    """Each stratum's normal distribution of the ordered columns.

    Attributes
    ----------
    mean : ndarray of shape (n_strata, n_columns)
    covariance, precision : ndarray of shape (n_strata, n_columns, n_columns)
    """

    mean: np.ndarray
    covariance: np.ndarray
    precision: np.ndarray


def fit_normals(
    X: np.ndarray, y: np.ndarray, n_strata: int, weight: np.ndarray | None = None, flexible: bool = True
) -> DenseNormals:
    """Fit a normal distribution to each stratum from all rows, complete or not.

    Parameters
    ----------
    X : ndarray of shape (n_rows, n_columns)
        NaN marks the gaps.
    y : ndarray of shape (n_rows,)
        Strata, numbered from 0.
    n_strata : int
    weight : ndarray of shape (n_rows,), optional
    flexible : bool, default=True
        Whether to unskew the columns, use a ridge and let the strata's covariances differ.

    Returns
    -------
    ClassNormals
    """
    if weight is None:
        weight = np.ones(len(X))
    return _fit_scaled(X, y, n_strata, weight, Scaling.fit(X, weight, unskew=flexible), flexible, IMPUTER_PASSES)


def fit_scores(Z: np.ndarray, y: np.ndarray, n_strata: int, weight: np.ndarray) -> ScoreNormals:
    """The same for columns that are already scores, with a factor model if they are many."""
    n_rows, n_columns = Z.shape
    if n_columns > np.clip(n_rows, *DENSE_NORMAL_COLUMNS):
        return FactorNormals.fit(Z, y, n_strata, weight)
    unchanged = Scaling.linear(np.zeros(n_columns), np.ones(n_columns))
    return _fit_scaled(Z, y, n_strata, weight, unchanged, flexible=True, passes=SCORE_PASSES)


def _fit_scaled(
    X: np.ndarray, y: np.ndarray, n_strata: int, weight: np.ndarray, scaling: Scaling, flexible: bool, passes: int
) -> DenseNormals:
    fewest_gaps_first = np.argsort(np.isnan(X).sum(axis=0), kind="stable")
    fitted = _fit_ordered(scaling(X)[:, fewest_gaps_first], y, n_strata, weight, flexible, passes)

    original_order = np.argsort(fewest_gaps_first)
    return DenseNormals(
        scaling=scaling,
        prior=np.bincount(y, weight, n_strata) / weight.sum(),
        mean=fitted.mean[:, original_order].copy(order="C"),
        precision=fitted.precision[:, original_order][:, :, original_order].copy(order="C"),
    )


def _fit_ordered(
    Z: np.ndarray, y: np.ndarray, n_strata: int, weight: np.ndarray, flexible: bool, passes: int
) -> _Parameters:
    """EM from standard normals, on standardised columns that have the fewest gaps first."""
    n_rows, n_columns = Z.shape
    observed = ~np.isnan(Z)
    row_ends = _past_last_observed(observed)
    runs = _split_into_runs(Z, y, n_strata, weight, row_ends)
    monotone = (observed.sum(axis=1) == row_ends).all()  # no gap comes before an observed column
    tol = IMPUTER_TOL_RATE / np.sqrt(n_rows)

    identity = np.tile(np.eye(n_columns), (n_strata, 1, 1))
    current = _Parameters(np.zeros((n_strata, n_columns)), identity, identity)
    for _ in range(1 if monotone else passes):
        previous = current
        regressions = _regress_runs(runs, previous, flexible)
        current = _chain_regressions(runs, regressions, n_strata, n_columns)
        mean_change = np.abs(current.mean - previous.mean).max()
        covariance_change = np.abs(current.covariance - previous.covariance).max()
        if mean_change < tol and covariance_change < tol:
            break
    return current


def _past_last_observed(observed: np.ndarray) -> np.ndarray:
    """One past each row's last observed column, or 0 if it has none; shape (n_rows,)."""
    trailing_gaps = observed[:, ::-1].argmax(axis=1)
    return np.where(observed.any(axis=1), observed.shape[1] - trailing_gaps, 0)


def _split_into_runs(
    Z: np.ndarray, y: np.ndarray, n_strata: int, weight: np.ndarray, row_ends: np.ndarray
) -> list[_Run]:
    """Cut the columns wherever some row's observed values end."""
    runs = []
    start = 0
    for end in np.union1d(row_ends[row_ends > 0], [Z.shape[1]]):
        by_stratum = [(row_ends == end) & (y == stratum) for stratum in range(n_strata)]
        runs.append(_Run(start, end, [Z[rows] for rows in by_stratum], [weight[rows] for rows in by_stratum]))
        start = end
    return runs


def _regress_runs(runs: list[_Run], current: _Parameters, flexible: bool) -> list[list[LinearFit]]:
    """One pass of EM: the regression of each run on the columns before it, by run and stratum.

    A run learns from the rows that end with it or later, so the moments accumulate from the last run backwards.
    """
    n_strata, n_columns = current.mean.shape
    moments = np.zeros((n_strata, 1 + n_columns, 1 + n_columns))
    regressions = []
    for run in reversed(runs):
        for stratum, (rows, weight) in enumerate(zip(run.rows, run.weights, strict=True)):
            if len(rows):
                _add_expected_moments(moments[stratum], rows, weight, current.mean[stratum], current.precision[stratum])
        up_to_run = moments[:, : 1 + run.end, : 1 + run.end]
        regressions.append(regress_by_stratum(up_to_run, run.start, flexible))
    return regressions[::-1]


def _add_expected_moments(
    moments: np.ndarray, rows: np.ndarray, weight: np.ndarray, mean: np.ndarray, precision: np.ndarray
) -> None:
    """The E-step: add the expected sums of products of (1, row) to `moments`, in place."""
    filled, _, covariance_sum = expectations(rows, mean, precision, weight)
    design = np.column_stack([np.ones(len(rows)), filled])
    moments += (design.T * weight) @ design
    moments[1:, 1:] += covariance_sum


def _chain_regressions(
    runs: list[_Run], regressions: list[list[LinearFit]], n_strata: int, n_columns: int
) -> _Parameters:
    """The joint distributions that the runs' regressions imply, extended by one run at a time."""
    mean = np.zeros((n_strata, n_columns))
    covariance = np.zeros((n_strata, n_columns, n_columns))
    precision = np.zeros((n_strata, n_columns, n_columns))
    for run, by_stratum in zip(runs, regressions, strict=True):
        earlier = slice(run.start)
        added = slice(run.start, run.end)
        identity = np.eye(run.end - run.start)
        for stratum, (intercept, slopes, residual_covariance) in enumerate(by_stratum):
            residual_covariance = (residual_covariance + residual_covariance.T) / 2 + LEAST_VARIANCE * identity
            mean[stratum, added] = intercept + mean[stratum, earlier] @ slopes

            cross_covariance = covariance[stratum, earlier, earlier] @ slopes
            covariance[stratum, earlier, added] = cross_covariance
            covariance[stratum, added, earlier] = cross_covariance.T
            covariance[stratum, added, added] = residual_covariance + slopes.T @ cross_covariance

            # The runs' residuals are independent, so each adds a term to the precision.
            to_residuals = np.vstack([-slopes, identity])
            term = to_residuals @ np.linalg.solve(residual_covariance, to_residuals.T)
            precision[stratum, : run.end, : run.end] += term
    return _Parameters(mean, covariance, precision)
