"""Regressing some columns, the responses, on the stratum and other columns, from sums of products alone.

Sums of products are all that EM's E-step yields. *Moments* are the weighted sums of products of
(1, predictors, responses), and a *scatter* matrix holds sums of products about the means.
"""

from typing import NamedTuple

import numpy as np

IMPUTER_RIDGE_SHARE = 0.25  # of the best-predicting ridge: noise averages out over imputed rows, bias does not
ROWS_FOR_OWN_SLOPES = 20  # beyond two for each column, before a stratum's regression may leave the common one
IMPUTER_RIDGE_DECADES = (-7, 3, 31)  # from, to and how many candidate ridges, per row: time against a finer choice
POOLED_COVARIANCE_ROWS = 4  # the pooled covariance counts as this many rows of each stratum: noise against bias
POOLED_COVARIANCE_ROWS_PER_COLUMN = 2  # and this many more for each column that it covers


LEAST_VARIANCE = 1e-7  # of a standardised column given the others: collinear columns stay invertible
_RIDGES_PER_ROW = np.logspace(*IMPUTER_RIDGE_DECADES)


class LinearFit(NamedTuple):
    """One stratum's model: responses = intercept + predictors @ slopes + normal residuals.

    Attributes
    ----------
    intercept : ndarray of shape (n_responses,)
    slopes : ndarray of shape (n_predictors, n_responses)
    residual_covariance : ndarray of shape (n_responses, n_responses)
    """

    intercept: np.ndarray
    slopes: np.ndarray
    residual_covariance: np.ndarray


def regress_by_stratum(moments: np.ndarray, n_predictors: int, flexible: bool) -> list[LinearFit]:
    """Fit a regression for each stratum.

    Parameters
    ----------
    moments : ndarray of shape (n_strata, 1 + n_predictors + n_responses, 1 + n_predictors + n_responses)
    n_predictors : int
    flexible : bool
        If false, this is least squares, and the strata differ only in their intercepts. If true, there is a
        ridge, and each stratum gets its own slopes and covariance, shrunk towards the common ones.

    Returns
    -------
    list of LinearFit, of length n_strata
    """
    n_strata = len(moments)
    n_responses = moments.shape[1] - 1 - n_predictors
    n_terms = n_strata + n_predictors
    indicator_scale = np.sqrt(n_strata)  # makes a stratum's indicator about as large as a standardised column
    n_rows, mean, scatter = _centre(_pool_with_indicators(moments, indicator_scale))

    # Less shrinkage than would predict best: noise averages out over the imputed rows, and bias does not.
    ridge_share = IMPUTER_RIDGE_SHARE if flexible else 0
    coef, residual_scatter = _ridge_regression(scatter, n_terms, n_rows, ridge_share)
    stratum_effects = indicator_scale * coef[:n_strata]
    intercepts = mean[n_terms:] - mean[:n_terms] @ coef + stratum_effects
    slopes = coef[n_strata:]

    if not flexible:
        covariance = residual_scatter / n_rows if n_rows else np.eye(n_responses)
        return [LinearFit(intercept, slopes, covariance) for intercept in intercepts]

    jitter = np.eye(n_responses) / (1 + n_rows) ** 2
    covariance = _shrink_correlations((residual_scatter + jitter) / max(n_rows - 1, 1), n_rows)
    return [
        _adapt_to_stratum(LinearFit(intercept, slopes, covariance), stratum_moments)
        for intercept, stratum_moments in zip(intercepts, moments, strict=True)
    ]


def _pool_with_indicators(moments: np.ndarray, indicator_scale: float) -> np.ndarray:
    """All strata's sums of products of (1, scaled stratum indicators, predictors, responses)."""
    n_strata, n_variables, _ = moments.shape
    size = n_strata + n_variables
    indicators = slice(1, n_strata + 1)
    others = np.concatenate([[0], np.arange(n_strata + 1, size)])
    stratum_sums = moments[:, 0]
    stratum_counts = stratum_sums[:, 0]

    pooled = np.zeros((size, size))
    pooled[np.ix_(others, others)] = moments.sum(axis=0)
    pooled[indicators, others] = indicator_scale * stratum_sums
    pooled[others, indicators] = indicator_scale * stratum_sums.T
    pooled[indicators, indicators] = np.diag(n_strata * stratum_counts)
    return pooled


def _adapt_to_stratum(common: LinearFit, moments: np.ndarray) -> LinearFit:
    """Move the common regression towards one stratum, by regressing that stratum's residuals from it."""
    n_predictors, n_responses = common.slopes.shape
    first_response = 1 + n_predictors
    to_residuals = np.eye(first_response + n_responses)
    to_residuals[0, first_response:] = -common.intercept
    to_residuals[1:first_response, first_response:] = -common.slopes
    n_rows, mean, scatter = _centre(to_residuals.T @ moments @ to_residuals)
    predictor_mean = mean[:n_predictors]
    residual_mean = mean[n_predictors:]

    if n_predictors and n_rows > ROWS_FOR_OWN_SLOPES + 2 * n_predictors:
        extra_slopes, residual_scatter = _ridge_regression(scatter, n_predictors, n_rows, ridge_share=1)
    else:
        extra_slopes = np.zeros((n_predictors, n_responses))
        residual_scatter = scatter[n_predictors:, n_predictors:]
    # The intercept does not take up the stratum's mean residual, so that counts as spread.
    residual_scatter = residual_scatter + n_rows * np.outer(residual_mean, residual_mean)

    prior_rows = POOLED_COVARIANCE_ROWS + POOLED_COVARIANCE_ROWS_PER_COLUMN * n_responses
    degrees_of_freedom = max(n_rows - 1, 0) + prior_rows
    return LinearFit(
        intercept=common.intercept - predictor_mean @ extra_slopes,
        slopes=common.slopes + extra_slopes,
        residual_covariance=(residual_scatter + prior_rows * common.residual_covariance) / degrees_of_freedom,
    )


def _centre(moments: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The count, means and scatter matrix, from sums of products whose first variable is 1."""
    n_rows = moments[0, 0]
    mean = moments[0, 1:] / max(n_rows, 1e-300)
    scatter = moments[1:, 1:] - n_rows * np.outer(mean, mean)
    return n_rows, mean, scatter


def _ridge_regression(
    scatter: np.ndarray, n_predictors: int, n_rows: float, ridge_share: float
) -> tuple[np.ndarray, np.ndarray]:
    """Regress the later variables of a scatter matrix on the first `n_predictors`.

    Each response gets `ridge_share` times its ridge of greatest marginal likelihood. A share of 0 is least squares.

    Returns
    -------
    slopes : ndarray of shape (n_predictors, n_responses)
    residual_scatter : ndarray of shape (n_responses, n_responses)
        With the ridge's penalty added.
    """
    # Along the predictors' principal axes, a ridge regression is a division.
    eigenvalues, axes = np.linalg.eigh(scatter[:n_predictors, :n_predictors])
    eigenvalues = np.maximum(eigenvalues, 0)[:, None]
    cross_scatter = axes.T @ scatter[:n_predictors, n_predictors:]
    response_scatter = scatter[n_predictors:, n_predictors:]

    if ridge_share:
        ridge = ridge_share * _likeliest_ridge(eigenvalues, cross_scatter, response_scatter.diagonal(), n_rows)
    else:
        ridge = np.full(len(response_scatter), 1e-10 * max(n_rows, 1))
    slopes = cross_scatter / (eigenvalues + ridge)

    fitted_by_response = slopes.T @ cross_scatter
    fitted_scatter = slopes.T @ (eigenvalues * slopes)
    penalty_root = slopes * np.sqrt(ridge)
    penalty = penalty_root.T @ penalty_root
    residual_scatter = response_scatter - fitted_by_response - fitted_by_response.T + fitted_scatter + penalty
    return axes @ slopes, residual_scatter


def _likeliest_ridge(
    eigenvalues: np.ndarray, cross_scatter: np.ndarray, total_squares: np.ndarray, n_rows: float
) -> np.ndarray:
    """Each response's ridge of greatest marginal likelihood: next to none where it is predictable, else large.

    Parameters
    ----------
    eigenvalues : ndarray of shape (n_predictors, 1)
    cross_scatter : ndarray of shape (n_predictors, n_responses)
        Along the predictors' principal axes.
    total_squares : ndarray of shape (n_responses,)
    n_rows : float

    Returns
    -------
    ndarray of shape (n_responses,)
    """
    candidates = _RIDGES_PER_ROW * max(n_rows, 1)
    explained_squares = (cross_scatter**2).T @ (1 / (eigenvalues + candidates))
    residual_squares = np.maximum(total_squares[:, None] - explained_squares, 1e-12)
    complexity = np.log1p(eigenvalues / candidates).sum(axis=0)
    deviance = max(n_rows - 2, 0) * np.log(residual_squares) + complexity
    return candidates[deviance.argmin(axis=1)]


def _shrink_correlations(covariance: np.ndarray, n_rows: float) -> np.ndarray:
    """Shrink correlations by the share of their sum of squares that sampling noise explains."""
    n_columns = len(covariance)
    deviation = np.sqrt(np.maximum(covariance.diagonal(), LEAST_VARIANCE))
    correlation = covariance / np.outer(deviation, deviation)
    squares = correlation[np.triu_indices(n_columns, 1)] ** 2
    sampling_variance = np.sum((1 - squares) ** 2) / max(n_rows - 1, 1)
    noise_share = sampling_variance / max(squares.sum(), 1e-300)
    shrinkage = min(1.0, noise_share, n_columns / max(n_rows, 1))
    return (1 - shrinkage) * covariance + shrinkage * np.diag(covariance.diagonal())
