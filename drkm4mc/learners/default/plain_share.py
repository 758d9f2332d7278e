"""Giving the plain kernel, with one weight for all the columns, its share where rows are too few to learn many."""

from collections.abc import Sequence

import numpy as np

from drkm4mc.learners.default.folds import AsGivenFold
from drkm4mc.learners.default.judging import score_candidates
from drkm4mc.learners.default.problem import LearningProblem
from drkm4mc.learners.tuning.search import pooled_scores

PLAIN_ROWS = 500  # with more, the learnt weights are seldom beaten: time
PLAIN_SHARES = np.linspace(0, 1, 5)


def plain_share(problem: LearningProblem, learnt: Sequence[AsGivenFold], plain: Sequence[AsGivenFold]) -> float:
    """From each fold's fit with either kernel, at one λ.

    Few rows cannot tell the best share, so this is the mean of them all, each weighted by its likelihood out of fold.
    """
    shares = PLAIN_SHARES[:, None]
    trials = [
        own.trial._replace(values=(1 - shares) * own.trial.values + shares * other.trial.values)
        for own, other in zip(learnt, plain, strict=True)
    ]
    scored = score_candidates(trials, problem, problem.n_rows)
    _, criterion = pooled_scores(scored.folds, scored.scores)
    excess = (criterion - criterion.min()) / max(abs(criterion.min()), 1e-9)
    return float(np.average(PLAIN_SHARES, weights=np.exp(-problem.n_rows / 2 * excess)))
