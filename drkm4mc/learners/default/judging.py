"""Choosing among candidates that give log odds, each at its best calibration."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from drkm4mc.learners.plan import FitPlan
from drkm4mc.learners.tuning.grid import Grid
from drkm4mc.learners.tuning.search import Fold, OutOfFold, Search, choose_winner, search
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.outcomes.recalibration import Recalibration

LOG_ODDS_PER_MARGIN = 3.0  # criteria expect a margin loss's scale, on which 1 is about this in log odds

Held = TypeVar("Held", Subjects, WeightedSample)


class HeldOutValues(NamedTuple, Generic[Held]):
    """A fold's held-out points, their signed weights, and the log odds by point, candidate and function."""

    held: Held
    weights: np.ndarray
    log_odds: np.ndarray


class Judged(NamedTuple):
    """A search whose out-of-fold values are recalibrated log odds, the place of its winner, and that recalibration."""

    search: Search
    place: int
    recalibration: Recalibration


def judge(trials: Sequence[HeldOutValues[Held]], grid: Grid, plan: FitPlan, n_rows: float) -> Judged:
    """Recalibrate every candidate, and choose by the criterion. `n_rows` is what the held-out rows count for."""
    trials = [trial for trial in trials if len(trial.weights)]
    y = np.concatenate([trial.held.y for trial in trials])
    weights = np.concatenate([trial.weights for trial in trials])
    log_odds = np.concatenate([trial.log_odds for trial in trials])
    recalibrations = [Recalibration.fit(values, y, weights, n_rows) for values in log_odds.swapaxes(0, 1)]

    def fold(trial: HeldOutValues[Held]) -> Fold:
        by_candidate = zip(recalibrations, trial.log_odds.swapaxes(0, 1), strict=True)
        values = np.stack([recalibrate(own) for recalibrate, own in by_candidate], axis=1)
        size = trial.weights.sum()
        return Fold(trial.held, trial.weights / size, size, lambda _: values / LOG_ODDS_PER_MARGIN)

    found = search([fold(trial) for trial in trials], grid, plan.criterion, np.ones(max(2, log_odds.shape[2])))
    place = choose_winner(found.results)
    out_of_fold = OutOfFold(recalibrations[place](log_odds[:, place]), y, weights / weights.sum())
    return Judged(replace(found, out_of_fold=out_of_fold), place, recalibrations[place])
