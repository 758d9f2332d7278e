"""The sandwich variance of doubly robust coefficients, and the degrees of freedom of each.

A subject's influence is its weighted score, summed over its points. That is enough wherever the propensity weights
correct the imputations, since an error of the imputer then cancels. Where they do not, the imputer's own error is added
by stacking its equations (Robins and Wang, 2000), under a working model of it.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from drkm4mc.inference.models.model import ByPoint
from drkm4mc.missing.weighting.sample import WeightedSample

ROWS_PER_IMPUTER_TERM = 8  # the working model of the imputer has slopes only if it has so many rows for each
MOST_IMPUTER_TERMS = 200  # and if they are no more than this, since time grows as their square
MOST_LEVERAGE = 0.5  # a unit's influence is raised by at most the inverse of one less this
_WORKING_POINTS = 200_000


def totals(values: np.ndarray, weight: np.ndarray, owner: np.ndarray, n_owners: int) -> np.ndarray:
    """The weighted sums of some points' values for each owner, from shape (n_points, n) to (n_owners, n)."""
    return csr_array((weight, owner, np.arange(len(owner) + 1)), (len(owner), n_owners)).T @ values


def imputers_influence(
    sample: WeightedSample, scores: np.ndarray, gaps: np.ndarray, unchecked: np.ndarray
) -> np.ndarray:
    """What each subject adds to the score through the fit of the imputer, shape (n_subjects, n_coefficients).

    Let S be the imputer's score for a complete row, and s its mean given what a subject observes. The imputer's
    parameters move by I⁻¹s, where I = Σ ssᵀ. They move the score U by Σ Cov(U, S | observed), over the `unchecked`
    shares of the imputations. The working S is U itself, and the scores of a normal regression of each column with
    `gaps` on the others.
    """
    n_subjects = len(unchecked)
    if not unchecked.any():
        return np.zeros((n_subjects, scores.shape[1]))
    anchors = np.flatnonzero(sample.anchor)
    subject, share, scores = sample.subject[anchors], sample.anchor[anchors], scores[anchors]
    weight = sample.subject_weight
    working = np.hstack([scores, _regression_scores(sample.X[anchors], share * weight[subject], gaps, n_subjects)])
    given_observed = totals(working, share, subject, n_subjects)

    departures = working - given_observed[subject]
    spread = (departures[:, : scores.shape[1]].T * (share * (unchecked * weight)[subject])) @ departures
    given_observed -= np.average(given_observed, axis=0, weights=weight)
    information = (given_observed.T * weight) @ given_observed
    scale = np.sqrt(information.diagonal()) + 1e-300
    inverse = np.linalg.pinv(information / np.outer(scale, scale), 1e-8, hermitian=True) / np.outer(scale, scale)
    return weight[:, None] * given_observed @ (inverse @ spread.T)


def imputers_sway(sample: WeightedSample, pulls: np.ndarray, unchecked: np.ndarray) -> np.ndarray:
    """How far each coefficient may be off if the unchecked imputations are wrong, from each point's `pulls` on it.

    Each row's pull may move by its standard deviation over its copies, as in `AipwSample.slack`.
    """
    copies = np.flatnonzero((sample.anchor > 0) & (unchecked[sample.subject] > 0))
    mean, square = (
        totals(pulls[copies] ** power, sample.anchor[copies], sample.subject[copies], len(unchecked))
        for power in (1, 2)
    )
    return (unchecked * sample.subject_weight) @ np.sqrt(np.maximum(square - mean**2, 0))


def _regression_scores(X: np.ndarray, weight: np.ndarray, gaps: np.ndarray, n_subjects: int) -> np.ndarray:
    """Each gappy column's residual given the other columns, times 1 and, if there is room, times each column."""
    centred = X - np.average(X, axis=0, weights=weight)
    standardised = centred / (centred.std(axis=0) + 1e-300)
    correlation = (standardised.T * weight) @ standardised / weight.sum()
    gappy = np.flatnonzero(gaps)
    residuals = standardised @ np.linalg.inv(correlation + 1e-6 * np.eye(len(correlation)))[:, gappy]
    most_terms = min(
        n_subjects / ROWS_PER_IMPUTER_TERM, MOST_IMPUTER_TERMS, _WORKING_POINTS * MOST_IMPUTER_TERMS / len(X)
    )
    if len(gappy) * X.shape[1] > most_terms:
        return residuals
    return np.hstack([residuals, (residuals[:, :, None] * standardised[:, None]).reshape(len(X), -1)])


class Leverage(NamedTuple):
    """`of_unit` is each unit's leverage. `units`, shape (1 + n_slopes,), is how many each coefficient rests on.

    That is Kish's effective number of the units' shares in it by the design alone: two for a level that two rows have.
    `weighted_units` is the same for its variance, in which the weights count too.
    """

    of_unit: np.ndarray
    units: np.ndarray
    weighted_units: np.ndarray


def leverage(
    design: np.ndarray, to_users: np.ndarray, by_point: ByPoint, weight: np.ndarray, unit: np.ndarray
) -> Leverage:
    """As in a weighted least-squares fit. `to_users` maps its intercept and slopes to those that are reported."""
    design = np.column_stack([np.ones(len(design)), design])
    information = weight * np.maximum(by_point.curvature, 0)
    pulls = design @ np.linalg.inv((design.T * information) @ design)
    of_unit = np.bincount(unit, information * np.vecdot(pulls, design))
    unit_weight = np.bincount(unit, weight) / np.bincount(unit, weight > 0).clip(min=1)
    shares = totals((pulls @ to_users.T) ** 2, information, unit, len(of_unit))
    units = _kish(shares / np.maximum(unit_weight, 1e-300)[:, None])
    units[1:] = np.minimum(units[1:], [_units_apart(column, unit) for column in design.T[1:]])
    return Leverage(of_unit, units, _kish(shares * unit_weight[:, None]))


def _units_apart(column: np.ndarray, unit: np.ndarray) -> int:
    """For an indicator, the units on its rarer side."""
    return min(int(np.count_nonzero(np.bincount(unit[column != end]))) for end in (column.min(), column.max()))


def _kish(shares: np.ndarray) -> np.ndarray:
    return shares.sum(axis=0) ** 2 / (shares**2).sum(axis=0)
