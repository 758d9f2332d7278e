"""Selecting missingness indicators. The chance effect of a useless one would move a risk when its cell is blank."""

import numpy as np

from drkm4mc.learners.default.as_given import AsGivenSearch
from drkm4mc.learners.default.inputs.flags import USED_SHARE
from drkm4mc.learners.default.problem import LearningProblem
from drkm4mc.learners.default.relevance import permutation_variance
from drkm4mc.outcomes.outcome import Outcome

FLAG_EVIDENCE = 6.6  # the χ² at which the flag of an unused column is kept: its 1% point


def select_flags(problem: LearningProblem, found: AsGivenSearch) -> np.ndarray:
    """Those that tell of the outcome, and those of a used column, which make up for its filling. Shape (n_flags,)."""
    n_flags = len(problem.filling.flags.rate)
    if n_flags == 0:
        return np.zeros(0, bool)
    inputs = problem.inputs(problem.usable(found.rows[0].train).X)
    relevance = np.mean(
        [permutation_variance(fold.mixed(found.stack).kernel, problem.terms, inputs) for fold in found.folds], axis=0
    )
    is_used = relevance > USED_SHARE * relevance.max()
    flag_of_score = problem.filling.flags.flag_of[problem.filling.used]
    has_used_column = np.isin(np.arange(n_flags), flag_of_score[is_used[problem.terms.group[:-n_flags]]])
    return has_used_column | is_used[-n_flags:] | _tells_of_the_outcome(problem, found, n_flags)


def _tells_of_the_outcome(problem: LearningProblem, found: AsGivenSearch, n_flags: int) -> np.ndarray:
    """Whether each flag goes with the outcome, or explains what the folds' fits miss without any flag.

    These are score tests: of the flag itself, and of its product with each input and with the fit's values.
    """
    judges = [problem.usable(rows.held) for rows in found.rows]
    by_fold = [problem.inputs(rows.X) for rows in judges]
    flags = np.concatenate([inputs[:, -n_flags:] for inputs in by_fold])
    values = []
    for fold, inputs in zip(found.folds, by_fold, strict=True):
        inputs[:, -n_flags:] = 0
        values.append(fold.kernel.values(inputs, [fold.coordinates])[0])
    without_flags = np.concatenate(values)

    y, weight = (np.concatenate([getattr(rows, name) for rows in judges]) for name in ("y", "weight"))
    one = np.ones((len(y), 1))
    partners = np.hstack([one, without_flags - without_flags.mean(axis=0), np.concatenate(by_fold)[:, :-n_flags]])
    given_the_rest = _evidence(flags, partners, problem.outcome, without_flags, y, weight)
    alone = _evidence(flags, one, problem.outcome, one * problem.outcome.loss.baseline(y, weight), y, weight)
    return np.maximum(given_the_rest, alone) > FLAG_EVIDENCE


def _evidence(
    flags: np.ndarray, partners: np.ndarray, outcome: Outcome, values: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """The largest χ² of each flag's product with a partner, less what trying so many adds. The first partner is 1."""
    gradients = outcome.loss.gradient(values, y, weight, np.zeros(len(y)))
    evidence = np.zeros(flags.shape[1])
    for gradient, row_variance in zip(gradients.T, outcome.loss.gradient_variance(values, y).T, strict=True):
        score = (flags.T * gradient) @ partners
        variance = (flags.T**2 * weight**2 * row_variance) @ partners**2
        statistic = score**2 / np.maximum(variance, 1e-300)
        statistic[:, 1:] -= 2 * np.log(partners.shape[1])
        evidence = np.maximum(evidence, statistic.max(axis=1))
    return evidence - 2 * np.log(outcome.loss.n_functions)
