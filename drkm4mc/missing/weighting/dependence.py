"""Whether a row's gaps depend on its outcome, beyond what its columns explain."""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_expit

from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.binary_regression import binary_regression
from drkm4mc.missing.weighting.propensity import design_matrix

DEPENDENCE_EVIDENCE = 3.5  # standard deviations of a χ² that show gaps to depend on the label: bias against noise
DEPENDENCE_COLUMNS = 40  # the most that the test allows for: time


def credence_in_selection(subjects: Subjects, scores: np.ndarray, filled: np.ndarray) -> float:
    """From 0 to 1, as the outcome helps a logistic regression for being complete no more than by chance, or far more.

    It is the positive part of 1 - critical value / χ², a James–Stein factor, for the clearest likelihood-ratio test.

    `scores` are the subjects' columns with their gaps, and `filled` the same with those filled without the outcome.
    Few complete rows show little, so having fewer gaps than most rows is tried as well.
    """
    n_missing = np.isnan(scores).sum(axis=0)
    columns = np.argsort(n_missing, kind="stable")[:DEPENDENCE_COLUMNS]
    Z, always_observed = filled[:, columns], n_missing[columns] == 0
    n_gaps = np.isnan(subjects.X).sum(axis=1)
    usual = np.median(n_gaps)
    splits = [n_gaps == 0, n_gaps < usual] if usual > 1 else [n_gaps == 0]
    return max(factor for is_fuller in splits for factor in _shrinkage_factors(subjects, Z, always_observed, is_fuller))


def _shrinkage_factors(
    subjects: Subjects, Z: np.ndarray, always_observed: np.ndarray, is_fuller: np.ndarray
) -> Iterator[float]:
    """For a test of the outcome, and for one of its products with the always-observed columns too.

    A filled column has no product, since its spread differs between the rows that lack it and the others.
    """
    outcome_columns = subjects.outcome.as_predictors(subjects.y)
    fuller_sign = np.where(is_fuller, 1, -1)
    weight = subjects.weight * subjects.weight.sum() / (subjects.weight @ subjects.weight)

    def deviance(design: np.ndarray) -> float:
        coef = binary_regression(design, is_fuller, weight, "logit", ridge=1.0)
        return -2 * weight @ log_expit(fuller_sign * (coef[0] + design @ coef[1:]))

    without_label = deviance(Z)
    with_products = np.hstack([Z[:, ~always_observed], design_matrix(Z[:, always_observed], outcome_columns)])
    for design in (np.hstack([Z, outcome_columns]), with_products):
        n_terms = design.shape[1] - Z.shape[1]
        critical_value = n_terms + DEPENDENCE_EVIDENCE * np.sqrt(2 * n_terms)
        yield float(1 - critical_value / max(without_label - deviance(design), critical_value))
