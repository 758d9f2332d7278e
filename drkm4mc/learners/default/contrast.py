"""Whether the two estimands differ enough to matter. The user's seed has no part in this, so it cannot choose one."""

import numpy as np

from drkm4mc.learners.default.line import choose_ridge, fit_glm
from drkm4mc.learners.default.problem import LearningProblem
from drkm4mc.learners.estimands import EstimandContrast
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.dependence import credence_in_selection
from drkm4mc.missing.weighting.nuisance import Nuisance
from drkm4mc.missing.weighting.recipe import FEW_COMPLETE_ROWS


def contrast_estimands(
    problem: LearningProblem, subjects: Subjects, nuisance: Nuisance, most_rows: int
) -> EstimandContrast:
    """They differ if being complete moves a prediction materially, after shrinking that as far as it may be chance."""
    outcome, rng = subjects.outcome, np.random.default_rng(0)
    some = subjects.at_most(most_rows, rng)
    credence = credence_in_selection(some, problem.filling.scores(some.X), problem.filling(some.X))
    distance = _selection_distance(problem, some, nuisance.completed(some, rng)) if credence else 0.0
    differ = credence * distance > outcome.material_distance(subjects.y, subjects.weight)
    return EstimandContrast(distance, differ, subjects.propensity is not None, outcome.moved)


def _selection_distance(problem: LearningProblem, subjects: Subjects, imputed: np.ndarray) -> float:
    """The mean distance, for a complete row, between two additive models of the rows with their gaps `imputed`.

    One estimates P(y | x). The other estimates P(y | x, complete): it also has the missingness indicators, one of
    being incomplete, and the products of that with the columns that are always observed.
    """
    rows, n_scores = problem.examples(subjects), len(problem.filling.used)
    scores = problem.inputs(imputed)[:, :n_scores]
    unaware = np.hstack([scores, problem.terms.steps(scores)])

    is_complete = subjects.patterns.complete
    always_observed = scores[:, ~np.isnan(subjects.X[:, problem.filling.used]).any(axis=0)]
    partners = np.hstack([np.ones_like(scores[:, :1]), always_observed / max(1, always_observed.shape[1]) ** 0.5])
    flags = rows.inputs[:, n_scores:]
    aware = np.hstack([unaware, flags - flags.min(axis=0), ~is_complete[:, None] * partners])
    ridge = max(1.0, choose_ridge(rows._replace(inputs=aware)))  # with less, separable classes are slow to fit

    def without_gaps(design: np.ndarray) -> np.ndarray:
        coef = fit_glm(rows._replace(inputs=design), ridge)
        return unaware @ coef[: unaware.shape[1]] + coef[-1]

    distances = subjects.outcome.distance(without_gaps(unaware), without_gaps(aware))
    is_counted = is_complete if is_complete.sum() >= FEW_COMPLETE_ROWS else True
    return float(np.average(distances, weights=subjects.weight * is_counted))
