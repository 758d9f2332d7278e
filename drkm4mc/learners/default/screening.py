"""Silencing the flags that say nothing, whose chance effects would move a risk when a useless cell is left blank."""

import numpy as np

from drkm4mc.learners.default.inputs.flags import USED_SHARE
from drkm4mc.learners.default.problem import LearningProblem
from drkm4mc.learners.default.tuning import Searches
from drkm4mc.outcomes.one_vs_rest import class_probabilities, count_functions

FLAG_EVIDENCE = 6.6  # the χ² that a flag needs to be heard: weak evidence against chance effects of a blank cell
_RELEVANCE_ROWS = 1000


def flags_to_hear(problem: LearningProblem, tuned: Searches) -> np.ndarray:
    """Those that tell of the label, and those of a used column, which make up for its filling. Shape (n_flags,)."""
    n_flags = len(problem.filling.flags.rate)
    if n_flags == 0:
        return np.zeros(0, bool)
    inputs = problem.inputs(problem.usable(tuned.searched).X[:: 1 + len(tuned.searched) // _RELEVANCE_ROWS])
    relevance = np.mean([fold.kernel.weights.relevance(problem.terms, inputs) for fold in tuned.folds], axis=0)
    is_used = relevance > USED_SHARE * relevance.max()
    flag_of_score = problem.filling.flags.flag_of[problem.filling.used]
    has_used_column = np.isin(np.arange(n_flags), flag_of_score[is_used[problem.terms.group[:-n_flags]]])
    return has_used_column | is_used[-n_flags:] | _tells_of_the_label(problem, tuned, n_flags)


def _tells_of_the_label(problem: LearningProblem, tuned: Searches, n_flags: int) -> np.ndarray:
    """Whether each flag goes with the label, or explains what the folds' fits miss without any flag.

    These are score tests: of the flag itself, and of its product with each input and with the log odds.
    """
    judges = [fold.trial.held for fold in tuned.folds]
    by_fold = [problem.inputs(rows.X) for rows in judges]
    flags = np.concatenate([inputs[:, -n_flags:] for inputs in by_fold])
    log_odds = []
    for fold, inputs in zip(tuned.folds, by_fold, strict=True):
        inputs[:, -n_flags:] = 0
        log_odds.append(fold.kernel.log_odds(inputs, [fold.path[tuned.as_given.place]])[:, 0])
    without_flags = tuned.as_given.recalibration(np.concatenate(log_odds))

    y, weight = (np.concatenate([getattr(rows, name) for rows in judges]) for name in ("y", "weight"))
    is_class = y[:, None] == np.arange(tuned.searched.n_classes)
    one = np.ones((len(y), 1))
    partners = np.hstack([one, without_flags - without_flags.mean(axis=0), np.concatenate(by_fold)[:, :-n_flags]])
    given_the_rest = _evidence(flags, partners, is_class, class_probabilities(without_flags), weight)
    alone = _evidence(flags, one, is_class, one * tuned.searched.class_shares, weight)
    return np.maximum(given_the_rest, alone) > FLAG_EVIDENCE


def _evidence(
    flags: np.ndarray, partners: np.ndarray, is_class: np.ndarray, probabilities: np.ndarray, weight: np.ndarray
) -> np.ndarray:
    """The largest χ² of each flag's product with a partner, less what trying so many adds. The first partner is 1."""
    n_functions = count_functions(probabilities.shape[1])
    evidence = np.zeros(flags.shape[1])
    for outcome, probability in zip(is_class.T[-n_functions:], probabilities.T[-n_functions:], strict=True):
        score = (flags.T * weight * (outcome - probability)) @ partners
        variance = (flags.T**2 * weight**2 * probability * (1 - probability)) @ partners**2
        statistic = score**2 / np.maximum(variance, 1e-300)
        statistic[:, 1:] -= 2 * np.log(partners.shape[1])
        evidence = np.maximum(evidence, statistic.max(axis=1))
    return evidence - 2 * np.log(n_functions)
