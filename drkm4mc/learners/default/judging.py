"""Choosing among the default learner's candidates, each at its best calibration."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from drkm4mc.learners.default.problem import LearningProblem
from drkm4mc.learners.tuning.grid import Grid
from drkm4mc.learners.tuning.search import Fold, Search, pooled_scores
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.outcomes.recalibration import Recalibration

COMPLETE_ROWS_LEAD = 1.0  # standard errors, by which they must prefer a fit without the imputer: its noise against bias
OBJECTING_LEAD = 2.0  # and by which all the points may overrule them: a wrong propensity model against noise

Held = TypeVar("Held", Subjects, WeightedSample)


class HeldOutValues(NamedTuple, Generic[Held]):
    """A fold's held-out points, their signed weights, and the values by point, candidate and function."""

    held: Held
    weights: np.ndarray
    values: np.ndarray


def damped_weights(trial: HeldOutValues[Any], imputed_share: float) -> np.ndarray:
    """With a share of those of any imputed points."""
    if isinstance(trial.held, WeightedSample):
        return trial.weights * trial.held.damping(imputed_share)
    return trial.weights


class Judged(NamedTuple):
    """A search, its winner's recalibration, and that winner's recalibrated out-of-fold values."""

    search: Search
    recalibration: Recalibration
    values: np.ndarray


class Scored(NamedTuple):
    """Each fold's scores of some candidates, and the recalibration under which each candidate was scored."""

    folds: list[Fold]
    scores: list[np.ndarray]
    recalibrations: list[Recalibration]


def judge(trials: Sequence[HeldOutValues[Held]], grid: Grid, problem: LearningProblem, n_rows: float) -> Judged:
    """Choose among a grid's candidates by the criterion."""
    imputed_shares = [own.imputed_share for own in grid.candidates]
    folds, scores, recalibrations = score_candidates(trials, problem, n_rows, imputed_shares)
    _, criterion = pooled_scores(folds, scores)
    search = Search.of(grid, folds, scores, problem.outcome.penalty_unit(criterion.min()))
    if len(grid.imputed_shares) > 1:
        search = _heeding_complete_rows(search, trials, recalibrations, problem.outcome)
    best = recalibrations[search.place]
    return Judged(search, best, best(np.concatenate([trial.values[:, search.place] for trial in trials])))


def _heeding_complete_rows(
    search: Search, trials: Sequence[HeldOutValues[Any]], recalibrations: list[Recalibration], outcome: Outcome
) -> Search:
    """A wrong imputer's held-out points are so noisy that its own candidates may win by luck.

    They are ruled out if the weighted complete rows prefer one without it, unless all the points object.
    """
    uses_imputer = search.results["imputed_share"] > 0
    prohibitive = 2 * np.ptp(search.results["criterion"] + search.results["penalty"])
    penalty = search.results["penalty"] + uses_imputer * prohibitive
    without = search._replace(results=search.results | {"penalty": penalty})
    if without.place == search.place:
        return search

    def lead(imputed_share: float) -> float:
        """Of the candidate without the imputer, in standard errors."""
        by_subject = []
        for trial in trials:
            rivals = [recalibrations[own.place](trial.values[:, own.place]) for own in (without, search)]
            gain = np.diff(outcome.errors(np.stack(rivals, axis=1), trial.held.y))[:, 0]
            by_subject.append(np.bincount(trial.held.subject, damped_weights(trial, imputed_share) * gain))
        gains = np.concatenate(by_subject)
        return float(gains.sum() / max(gains.std() * np.sqrt(len(gains)), 1e-300))

    complete_rows_prefer_it = lead(imputed_share=0) > COMPLETE_ROWS_LEAD
    return without if complete_rows_prefer_it and lead(imputed_share=1) > -OBJECTING_LEAD else search


def score_candidates(
    trials: Sequence[HeldOutValues[Held]],
    problem: LearningProblem,
    n_rows: float,
    imputed_shares: Iterable[float] = repeat(1.0),
) -> Scored:
    """`n_rows` is what the held-out rows count for. A candidate is recalibrated on its own share of imputed points."""
    trials = [trial for trial in trials if len(trial.weights)]
    y = np.concatenate([trial.held.y for trial in trials])
    by_candidate = np.concatenate([trial.values for trial in trials]).swapaxes(0, 1)

    def recalibration(values: np.ndarray, imputed_share: float) -> Recalibration:
        weights = np.concatenate([damped_weights(trial, imputed_share) for trial in trials])
        return problem.outcome.fit_recalibration(values, y, weights, n_rows)

    recalibrations = list(map(recalibration, by_candidate, imputed_shares))

    def recalibrated(trial: HeldOutValues[Held]) -> np.ndarray:
        pairs = zip(recalibrations, trial.values.swapaxes(0, 1), strict=True)
        return np.stack([recalibrate(values) for recalibrate, values in pairs], axis=1)

    folds = [Fold.of(trial.held, trial.weights) for trial in trials]
    by_fold = zip(folds, map(recalibrated, trials), strict=True)
    scores = [fold.scores(values, problem.outcome, problem.plan.criterion) for fold, values in by_fold]
    return Scored(folds, scores, recalibrations)
