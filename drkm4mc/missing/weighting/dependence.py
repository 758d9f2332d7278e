"""How much a row's gaps depend on its label, beyond what the always-observed columns explain."""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_expit

from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.binary_regression import binary_regression
from drkm4mc.missing.weighting.propensity import design_matrix
from drkm4mc.tables.warping import Warping

DEPENDENCE_EVIDENCE = 3.5  # standard deviations of a χ² that show gaps to depend on the label: bias against noise
DEPENDENCE_COLUMNS = 40  # the most that the test allows for: time


def dependence_on_outcome(subjects: Subjects) -> float:
    """The deviance for each row that the label explains in a model of being complete, or 0 if chance would.

    Few complete rows show little, so having fewer gaps than most rows is tried as well.
    """
    gaps = np.isnan(subjects.X)
    X = subjects.X[:, np.flatnonzero(~gaps.any(axis=0))[:DEPENDENCE_COLUMNS]]
    Z = Warping.fit(X)(X)
    n_gaps = gaps.sum(axis=1)
    usual = np.median(n_gaps)
    splits = [n_gaps == 0, n_gaps < usual] if usual > 1 else [n_gaps == 0]
    return max((gain for is_fuller in splits for gain in _clear_gains(subjects, Z, is_fuller)), default=0.0)


def _clear_gains(subjects: Subjects, Z: np.ndarray, is_fuller: np.ndarray) -> Iterator[float]:
    """From those likelihood-ratio tests that pass: of the outcome, and of its products with the columns Z."""
    outcome_columns = subjects.outcome.as_predictors(subjects.y)
    fuller_sign = np.where(is_fuller, 1, -1)
    weight = subjects.weight * subjects.weight.sum() / (subjects.weight @ subjects.weight)

    def deviance(design: np.ndarray) -> float:
        coef = binary_regression(design, is_fuller, weight, "logit", ridge=1.0)
        return -2 * weight @ log_expit(fuller_sign * (coef[0] + design @ coef[1:]))

    without_label = deviance(Z)
    for design in (np.hstack([Z, outcome_columns]), design_matrix(Z, outcome_columns)):
        n_terms = design.shape[1] - Z.shape[1]
        excess = without_label - deviance(design) - n_terms
        if excess > DEPENDENCE_EVIDENCE * np.sqrt(2 * n_terms):
            yield float(excess / weight.sum())
