"""Cross-validating the learnt machine. Each fold learns its own kernel, without sight of the rows that judge it.

The first search chooses λ, on rows as they stand. The second chooses the propensity floor, on the weighted sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from drkm4mc import constants
from drkm4mc.criteria.scores import HeldOut
from drkm4mc.estimators.plan import FitPlan
from drkm4mc.machine.learnt.basis import Basis, Prior, make_basis
from drkm4mc.machine.learnt.logistic import Design, Solver
from drkm4mc.machine.learnt.terms import Terms
from drkm4mc.machine.learnt.weights import Examples, KernelWeights, learn_weights
from drkm4mc.missing.filling import Filling
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.parallel import blocks
from drkm4mc.tuning.folds import Split
from drkm4mc.tuning.grid import Grid
from drkm4mc.tuning.recalibration import Recalibration
from drkm4mc.tuning.search import Fold, OutOfFold, Search, choose_winner, search


@dataclass(frozen=True)
class Learner:
    """What all the folds and the final fit share. None of it has seen a label.

    Attributes
    ----------
    row_worth : float
        What a row of weight 1 counts for: less than 1 if the weights are uneven.
    n_rows : float
        What all the rows that the machine learns from count for.
    """

    plan: FitPlan
    filling: Filling
    terms: Terms
    row_worth: float
    n_rows: float

    def ridge(self, lam: float) -> float:
        """The penalty beside a sum of losses. It stands for a prior, so it is the same for any part of the rows."""
        return 2 * lam * self.n_rows

    def usable(self, subjects: Subjects) -> np.ndarray:
        """The numbers of the rows that the method learns from as they stand."""
        return np.flatnonzero(subjects.patterns.complete | self.plan.recipe.method.uses_imputer)

    def inputs(self, X: np.ndarray) -> np.ndarray:
        """In single precision, shape (n_rows, n_inputs)."""
        inputs = np.empty((len(X), len(self.terms.group)), np.float32)
        for block in blocks(len(X), constants.SAMPLE_BLOCK_CELLS // X.shape[1]):
            inputs[block] = self.filling(X[block])
        return inputs

    def examples(self, subjects: Subjects) -> Examples:
        weight = subjects.weight * self.row_worth
        return Examples(self.inputs(subjects.X), subjects.y, weight, subjects.cluster, subjects.n_classes)

    def point_weights(self, sample: WeightedSample, floor: float) -> np.ndarray:
        """Signed weights, on the scale of those of `examples`."""
        weights = sample.weights(floor) * sample.subject_weight[sample.subject] * self.row_worth
        if self.plan.recipe.method.uses_imputer:
            return weights
        return weights * self.row_worth * sample.subject_weight[sample.subject].sum() / weights.sum()

    def n_centres(self, n_rows: int) -> int:
        usual = min(np.clip(n_rows // 20, *constants.CENTRES), constants.CENTRES_PER_ROW * n_rows)
        return self.plan.settings.rank or int(usual)


@dataclass(frozen=True)
class FoldMachine:
    """One fold's kernel, and its solutions on rows as they stand.

    Attributes
    ----------
    surprise : ndarray of shape (n_searched_rows,)
        As from `learn_weights`.
    path : list of ndarray of shape (n_coordinates, n_functions)
        The solution for each λ.
    """

    train: Subjects
    held: Subjects
    weights: KernelWeights
    surprise: np.ndarray
    basis: Basis
    prior: Prior
    path: list[np.ndarray]

    def log_odds(self, inputs: np.ndarray, solutions: Sequence[np.ndarray]) -> np.ndarray:
        """Shape (n_points, n_solutions, n_functions)."""
        values = self.basis.combine(inputs, self.prior.to_coefficients(np.hstack(solutions)))
        return values.astype(float).reshape(len(inputs), len(solutions), solutions[0].shape[1])


class Trial(NamedTuple):
    """A fold's held-out points, their signed weights, and the log odds by point, candidate and function."""

    held: HeldOut
    weights: np.ndarray
    log_odds: np.ndarray


class Judged(NamedTuple):
    """A search whose out-of-fold values are recalibrated log odds, the place of its winner, and that recalibration."""

    search: Search
    place: int
    recalibration: Recalibration


def learn_fold(
    learner: Learner, subjects: Subjects, split: Split, lams: Sequence[float], memory: float, rng: np.random.Generator
) -> FoldMachine:
    train = subjects.take(split.train)
    usable = learner.usable(train)
    if len(usable) == 0 or len(split.held) == 0:
        raise ValueError("A fold has no usable training rows or no held-out rows. Use other folds, such as cv=5.")
    rows = learner.examples(train.take(usable))
    surprise = np.zeros(len(subjects))
    weights, surprise[split.train[usable]] = learn_weights(learner.terms, rows, rng)
    n_centres = min(learner.n_centres(len(usable)), constants.CENTRES[0])
    basis, prior = make_basis(learner.terms, weights, rows, surprise[split.train[usable]], n_centres, rng)

    start = Solver.base_rates(prior, rows.y, rows.weight, rows.n_classes)
    solver = Solver(Design(basis, prior, rows.inputs, memory), rows.y, start)
    path = [solver.solve(rows.weight, learner.ridge(lam)) for lam in lams]
    return FoldMachine(train, subjects.take(split.held), weights, surprise, basis, prior, path)


def try_as_given(learner: Learner, fold: FoldMachine) -> Trial:
    held = fold.held.take(learner.usable(fold.held))
    return Trial(held, held.weight, fold.log_odds(learner.inputs(held.X), fold.path))


def try_floors(
    learner: Learner,
    fold: FoldMachine,
    start: np.ndarray,
    grid: Grid,
    held_floor: float,
    memory: float,
    rng: np.random.Generator,
) -> Trial:
    """Fit the fold's weighted sample at each floor. The last candidate is `start` itself, the fit as given."""
    nuisance = learner.plan.recipe.nuisance(fold.train, rng)
    train = nuisance.sample(fold.train, grid.floors.values, rng)
    held = nuisance.sample(fold.held, [held_floor], rng)
    solver = Solver(Design(fold.basis, fold.prior, learner.inputs(train.X), memory), train.y, start)
    solutions = solve_floors(learner, solver, train, grid.floors.values, grid.lams.values[0])
    weights = held.weights(held_floor) * held.subject_weight[held.subject]
    return Trial(held, weights, fold.log_odds(learner.inputs(held.X), [*solutions, start]))


def solve_floors(
    learner: Learner, solver: Solver, sample: WeightedSample, floors: Sequence[float], lam: float
) -> list[np.ndarray]:
    """The solution at each floor, highest first. The fit without corrections comes before them all."""
    uncorrected = learner.point_weights(sample, 1.0)
    hessian = solver.hessian(uncorrected)
    solver.solve(uncorrected, learner.ridge(lam), hessian)
    solver.trust()
    return [solver.solve(learner.point_weights(sample, floor), learner.ridge(lam), hessian) for floor in floors]


def judge(trials: Sequence[Trial], grid: Grid, plan: FitPlan, n_rows: float) -> Judged:
    """Recalibrate every candidate, and choose by the criterion. `n_rows` is what the held-out rows count for."""
    trials = [trial for trial in trials if len(trial.weights)]
    y = np.concatenate([trial.held.y for trial in trials])
    weights = np.concatenate([trial.weights for trial in trials])
    log_odds = np.concatenate([trial.log_odds for trial in trials])
    recalibrations = [Recalibration.fit(values, y, weights, n_rows) for values in log_odds.swapaxes(0, 1)]

    def fold(trial: Trial) -> Fold:
        by_candidate = zip(recalibrations, trial.log_odds.swapaxes(0, 1), strict=True)
        values = np.stack([recalibrate(own) for recalibrate, own in by_candidate], axis=1)
        size = trial.weights.sum()
        return Fold(trial.held, trial.weights / size, size, lambda _: values / constants.LOG_ODDS_PER_MARGIN)

    found = search([fold(trial) for trial in trials], grid, plan.criterion, np.ones(max(2, log_odds.shape[2])))
    place = choose_winner(found.results)
    out_of_fold = OutOfFold(recalibrations[place](log_odds[:, place]), y, weights / weights.sum())
    return Judged(replace(found, out_of_fold=out_of_fold), place, recalibrations[place])
