"""Whether being complete depends on the label, beyond what the always-observed columns explain."""

import numpy as np
from scipy.special import log_expit

from drkm4mc.constants import DEPENDENCE_COLUMNS, DEPENDENCE_EVIDENCE, DEPENDENCE_PER_ROW
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.propensity import binary_regression, design_matrix
from drkm4mc.missing.warping import Warping
from drkm4mc.tables.classes import class_columns


def gaps_depend_on_label(subjects: Subjects) -> bool:
    """Likelihood-ratio tests of the class, and of its products with the columns, in a model of being complete.

    The dependence must be both beyond chance and large enough to matter. Few complete rows show none.
    """
    complete = subjects.patterns.complete
    always_observed = np.flatnonzero(~np.isnan(subjects.X).any(axis=0))[:DEPENDENCE_COLUMNS]
    X = subjects.X[:, always_observed]
    Z = Warping.fit(X)(X)
    signs = class_columns(subjects.y, subjects.n_classes)
    outcome_sign = np.where(complete, 1, -1)

    def deviance(design: np.ndarray) -> float:
        coef = binary_regression(design, complete, subjects.weight, "logit", ridge=1.0)
        return -2 * subjects.weight @ log_expit(outcome_sign * (coef[0] + design @ coef[1:]))

    without_label = deviance(Z)
    for design in (np.hstack([Z, signs]), design_matrix(Z, signs)):
        n_terms = design.shape[1] - Z.shape[1]
        excess = without_label - deviance(design) - n_terms
        if excess > max(DEPENDENCE_EVIDENCE * np.sqrt(2 * n_terms), DEPENDENCE_PER_ROW * len(subjects)):
            return True
    return False
