"""Logit and probit regression with a ridge. scikit-learn has no probit."""

import warnings

import numpy as np
from scipy.special import expit, log_expit, log_ndtr, logit, ndtr, ndtri
from sklearn.exceptions import ConvergenceWarning

_MAX_NEWTON_STEPS = 50


def inverse_link(linear_predictor: np.ndarray, link: str) -> np.ndarray:
    """The probabilities of a logit or probit regression."""
    return expit(linear_predictor) if link == "logit" else ndtr(linear_predictor)


def binary_regression(
    design: np.ndarray, outcome: np.ndarray, weight: np.ndarray, link: str, ridge: float
) -> np.ndarray:
    """Fit a logit or probit regression with the penalty ridge·|slopes|²/2, by Newton's method.

    Parameters
    ----------
    design : ndarray of shape (n_rows, n_terms)
        Without a constant column.
    outcome : ndarray of bool, shape (n_rows,)
    weight : ndarray of shape (n_rows,)
    link : {"logit", "probit"}
    ridge : float

    Returns
    -------
    ndarray of shape (1 + n_terms,)
        The intercept, then the slopes.
    """
    n_rows, n_terms = design.shape
    # Both links are symmetric, so a row's likelihood depends only on its margin: ±1 times its linear predictor.
    outcome_sign = np.where(outcome, 1.0, -1.0)
    signed_design = np.column_stack([np.ones(n_rows), design]) * outcome_sign[:, None]
    penalty = np.concatenate([[1e-10], np.full(n_terms, max(ridge, 1e-10))])
    log_probability = log_expit if link == "logit" else log_ndtr

    def evaluate(coef: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The objective, the margins and the rows' log likelihoods."""
        margin = signed_design @ coef
        log_likelihood = log_probability(margin)
        return weight @ log_likelihood - penalty @ coef**2 / 2, margin, log_likelihood

    coef = np.zeros(1 + n_terms)
    share = (weight @ outcome + 0.5) / (weight.sum() + 1)
    coef[0] = logit(share) if link == "logit" else ndtri(share)
    objective, margin, log_likelihood = evaluate(coef)
    for _ in range(_MAX_NEWTON_STEPS):
        score, curvature = _score_and_curvature(margin, log_likelihood, link)
        gradient = (weight * score) @ signed_design - penalty * coef
        rooted = signed_design * np.sqrt(weight * curvature)[:, None]
        step = np.linalg.solve(rooted.T @ rooted + np.diag(penalty), gradient)
        if gradient @ step < 1e-7:  # convergence is quadratic, so this last step leaves next to nothing
            return coef + step
        while (after := evaluate(coef + step))[0] < objective - 1e-8:
            step /= 2
        coef = coef + step
        objective, margin, log_likelihood = after
    warnings.warn(
        f"The propensity model did not converge in {_MAX_NEWTON_STEPS} steps, so its weights may be off. "
        "Look for a column that tells exactly which rows are complete, or raise min_propensity.",
        ConvergenceWarning,
        stacklevel=2,
    )
    return coef


def _score_and_curvature(margin: np.ndarray, log_likelihood: np.ndarray, link: str) -> tuple[np.ndarray, np.ndarray]:
    """The first derivative of each row's log likelihood in its margin, and minus the second."""
    if link == "logit":
        score = expit(-margin)
        return score, score * (1 - score)
    score = np.exp(-margin * margin / 2 - log_likelihood) / np.sqrt(2 * np.pi)
    return score, score * (score + margin)
