"""From the function for rows as given, g, to that for the paper's estimand.

Trees cannot take signed weights, so the kernel measures what the weighted sample changes. Let k be its fit to the rows
as given, k_mi that to the multiply imputed rows, and k_dr that under the doubly robust weights. The function is

    c₁ · g + c₂ · (k_mi − k) + c₃ · (k_dr − k_mi) + d

It is stacked on the held-out weighted sample, so each step is shrunk towards none as far as it is noise.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drkm4mc.learners.default.as_given import AsGivenSearch, Components
from drkm4mc.learners.default.kernel.solver import Solver
from drkm4mc.learners.default.problem import LearningProblem, SearchBudget
from drkm4mc.learners.default.rule import MixedFunction
from drkm4mc.learners.default.stacking import Stack, Trial, search_stacks
from drkm4mc.learners.tuning.grid import AIPW_FLOOR_RATE, Axis, Grid, floor_axis, judging_floor
from drkm4mc.learners.tuning.search import Search
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.parallel import in_threads

PRIOR_CORRECTION = (1.0, 1.0, 0.7)  # c₁, c₂ and c₃, which hold as far as the held-out sample cannot tell better ones


class _HeldOut(NamedTuple):
    """A fold's held-out sample with the signed weights, and g there."""

    sample: WeightedSample
    weights: np.ndarray
    as_given: np.ndarray


class CorrectedFold(NamedTuple):
    """One fold's held-out sample with the signed weights, and the coordinates of the two steps."""

    held: WeightedSample
    held_weights: np.ndarray
    steps: np.ndarray


class CorrectionSearch(NamedTuple):
    folds: list[CorrectedFold]
    search: Search
    stack: Stack
    imputed_share: float


def search_correction(
    problem: LearningProblem,
    subjects: Subjects,
    found: AsGivenSearch,
    budget: SearchBudget,
    rng: np.random.Generator,
) -> CorrectionSearch:
    """Fit the steps in each fold, and stack them. If the user gives several propensity floors, this chooses one."""
    plan, lam = problem.plan, found.search.best.lam
    recipe = plan.recipe
    n_held = problem.effective_rows_held(found.rows)
    held_floor = judging_floor(recipe, subjects, n_held, AIPW_FLOOR_RATE)
    floors = floor_axis(plan.floor, recipe, subjects, usual=(held_floor,))
    grid = Grid(Axis((lam,)), floors, n_held, penalty_rate=0)
    fold_rngs = rng.spawn(len(found.folds))

    def hold_out(fold: int) -> _HeldOut:
        rows, components = found.rows[fold], found.folds[fold]
        sample = rows.nuisance.sample(rows.held, [held_floor], fold_rngs[fold])
        as_given = found.stack(components.values(problem, sample.X))
        return _HeldOut(sample, sample.weights(held_floor) * sample.row_weight, as_given)

    held_out = list(in_threads(hold_out, range(len(found.folds)), budget.n_jobs))
    imputed_share = _imputers_credit(held_out, problem.outcome)

    def fit_fold(fold: int) -> tuple[Trial, list[np.ndarray]]:
        rows, held, components = found.rows[fold], held_out[fold], found.folds[fold]
        train = rows.nuisance.sample(rows.train, floors.values, fold_rngs[fold])
        kernel = components.kernel
        solver = kernel.solver(problem.inputs(train.X), train.y, components.coordinates, budget.memory)
        by_floor = _solve_steps(problem, solver, train, floors.values, imputed_share, lam)
        inputs = problem.inputs(held.sample.X)
        stacked = np.array([[held.as_given, *kernel.values(inputs, list(steps))] for steps in by_floor])
        return Trial(held.sample, held.weights * held.sample.damping(imputed_share), stacked), by_floor

    fits = list(in_threads(fit_fold, range(len(found.folds)), budget.n_jobs, plan.progress("tuning")))
    prior = np.array(PRIOR_CORRECTION)
    search, stack = search_stacks([trial for trial, _ in fits], grid, prior, problem.outcome, plan.criterion)
    folds = [
        CorrectedFold(held.sample, held.weights, by_floor[search.place])
        for held, (_, by_floor) in zip(held_out, fits, strict=True)
    ]
    return CorrectionSearch(folds, search, stack, imputed_share if search.best.floor < 1 else 1.0)


def _imputers_credit(held_out: Sequence[_HeldOut], outcome: Outcome) -> float:
    """The share of their weight that the imputed points keep, from 0 to 1.

    Under a right propensity model those points are a control variate, which any share leaves unbiased. Under a right
    imputer a row and its redrawn copies have the same expected loss. So the share is the ratio of those two losses,
    the lesser over the greater, moved towards 1 by two standard errors.
    """
    of_rows, of_copies = [], []
    for held in held_out:
        sample = held.sample
        losses, _ = outcome.loss.score(held.as_given, sample.y)
        n_subjects = len(sample.subject_weight)
        lost = -held.weights * (sample.anchor == 0)
        row_losses = np.bincount(sample.subject, sample.anchor * losses, n_subjects)
        of_rows.append(np.bincount(sample.subject, lost, n_subjects) * row_losses)
        of_copies.append(np.bincount(sample.subject, lost * losses, n_subjects))
    lesser, greater = sorted(map(np.concatenate, (of_rows, of_copies)), key=np.sum)
    if lesser.sum() <= 0:
        return 1.0
    standard_error = np.linalg.norm(lesser / lesser.sum() - greater / greater.sum())
    return float(min(1.0, lesser.sum() / greater.sum() * np.exp(2 * standard_error)))


def refit_correction(
    problem: LearningProblem, sample: WeightedSample, components: Components, found: CorrectionSearch
) -> np.ndarray:
    """The coordinates of the two steps, on the whole weighted `sample`."""
    plan, best = problem.plan, found.search.best
    inputs = problem.inputs(sample.X)
    solver = components.kernel.solver(inputs, sample.y, components.coordinates, plan.memory / 2, plan.n_jobs)
    (steps,) = _solve_steps(problem, solver, sample, [best.floor], found.imputed_share, best.lam)
    return steps


def corrected(as_given: MixedFunction, components: Components, steps: np.ndarray, stack: Stack) -> MixedFunction:
    """`as_given` is the mixture of the `components`, and `steps` are in the coordinates of their kernel."""
    slope = stack.weights[0]
    correction = components.kernel.function(np.tensordot(stack.weights[1:], steps, 1))
    coef = slope * as_given.kernel.coef + correction.coef
    coef[-1] += stack.offset
    return MixedFunction(replace(as_given.kernel, coef=coef), float(slope * as_given.forest_weight))


def _solve_steps(
    problem: LearningProblem,
    solver: Solver,
    sample: WeightedSample,
    floors: Sequence[float],
    imputed_share: float,
    lam: float,
) -> list[np.ndarray]:
    """For each floor, k_mi − k and k_dr − k_mi, shape (2, n_coordinates, n_functions). The `solver` starts at k.

    Signed weights make the gradient noisier by Kish's design effect, so the ridge on the second step grows by as much.
    """
    as_given, ridge = solver.coordinates, problem.ridge(lam)
    uncorrected = problem.point_weights(sample, 1.0)
    imputed = solver.solve(uncorrected, ridge)
    solver.trust_this_solution()
    by_floor = []
    for floor in floors:
        weights = problem.point_weights(sample, floor, imputed_share)
        design_effect = (weights @ weights) / (uncorrected @ uncorrected or 1)
        weighted = imputed if floor == 1 else solver.solve(weights, ridge * design_effect)
        by_floor.append(np.array([imputed - as_given, weighted - imputed]))
    return by_floor
