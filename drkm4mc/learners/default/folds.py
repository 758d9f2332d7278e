"""The work inside one fold. It learns its own kernel, without sight of the rows that judge it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drkm4mc.learners.default.judging import HeldOutValues
from drkm4mc.learners.default.kernel.ard import Learnt, learn_weights
from drkm4mc.learners.default.kernel.solver import Solver
from drkm4mc.learners.default.learnt_kernel import LearntKernel
from drkm4mc.learners.default.problem import LearningProblem
from drkm4mc.learners.tuning.grid import Grid
from drkm4mc.missing.imputation.drawing import Drawer
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.sample import WeightedSample

SEARCH_IMPUTED_POINTS = 12_000  # in a fold, if gaps say nothing of the outcome: time against the copies' noise
SOLVER_SEARCH_TOL = 0.5  # the solver's, on a fold's weighted sample, which only has to rank the floors


class AsGivenFold(NamedTuple):
    """A fold's fit to the rows as they stand. `path` has the solution for each λ."""

    train: Subjects
    held: Subjects
    kernel: LearntKernel
    path: list[np.ndarray]
    trial: HeldOutValues[Subjects]


class WeightedFold(NamedTuple):
    """A fold's fit to its weighted sample, with a solution for each candidate.

    `as_given` has the other fit's values at the same held-out points.
    """

    imputer: Drawer | None
    kernel: LearntKernel
    solutions: list[np.ndarray]
    trial: HeldOutValues[WeightedSample]
    as_given: np.ndarray


class SampleFit(NamedTuple):
    """How the weighted sample is fitted.

    Attributes
    ----------
    own_kernel : bool
        Whether it learns another kernel than that of the rows as they stand.
    as_given_share : float
        The part that the fit as given has in the paper's estimand. It is 0 with a kernel of its own.
    held_floor : float
        The floor of the held-out weights.
    """

    grid: Grid
    own_kernel: bool
    as_given_share: float
    held_floor: float

    def blend(self, weighted: np.ndarray, as_given: np.ndarray) -> np.ndarray:
        """The coordinates for the paper's estimand, from those of the two fits."""
        return (1 - self.as_given_share) * weighted + self.as_given_share * as_given


def fit_as_given(
    problem: LearningProblem,
    train: Subjects,
    held: Subjects,
    lams: Sequence[float],
    memory: float,
    rng: np.random.Generator,
    learnt: Learnt | None = None,
    plain_share: float = 0.0,
) -> AsGivenFold:
    """`learnt` is given if the fold has already learnt its weights."""
    if len(problem.usable(train)) == 0 or len(held) == 0:
        raise ValueError("A fold has no usable training rows or no held-out rows. Use other folds, such as cv=5.")
    rows = problem.examples(problem.usable(train))
    kernel = LearntKernel.of(problem, rows, learnt or learn_weights(problem.terms, rows, rng), plain_share, rng)
    solver = kernel.solver(rows.inputs, rows.y, kernel.baseline(rows), memory)
    path = [solver.solve(rows.weight, problem.ridge(lam)) for lam in lams]
    judges = problem.usable(held)
    trial = HeldOutValues(judges, judges.weight, kernel.values(problem.inputs(judges.X), path))
    return AsGivenFold(train, held, kernel, path, trial)


def fit_weighted(
    problem: LearningProblem,
    fold: AsGivenFold,
    place: int,
    sample_fit: SampleFit,
    memory: float,
    rng: np.random.Generator,
) -> WeightedFold:
    """`place` is that of the chosen λ in the fold's path."""
    floors = sample_fit.grid.floors.values
    recipe = problem.plan.recipe
    if sample_fit.as_given_share:  # otherwise the copies' noise would pass for a difference between the estimands
        recipe = replace(recipe, most_imputed=SEARCH_IMPUTED_POINTS)
    nuisance = recipe.nuisance(fold.train, rng)
    train = nuisance.sample(fold.train, floors, rng)
    held = nuisance.sample(fold.held, [sample_fit.held_floor], rng)

    kernel, start = fold.kernel, fold.path[place]
    if sample_fit.own_kernel:
        rows = problem.imputed_examples(train, fold.train)
        kernel = LearntKernel.learn(problem, rows, rng, kernel.plain_share)
        start = kernel.baseline(rows)
    solver = kernel.solver(problem.inputs(train.X), train.y, start, memory, tol=SOLVER_SEARCH_TOL)
    grid = sample_fit.grid
    by_lam = [solve_corrections(problem, solver, train, grid.corrections, lam) for lam in grid.lams.values]
    solutions = [sample_fit.blend(solution, start) for by_floor in zip(*by_lam, strict=True) for solution in by_floor]

    inputs = problem.inputs(held.X)
    as_given = fold.kernel.values(inputs, [fold.path[place]])
    weights = held.weights(sample_fit.held_floor) * held.row_weight
    trial = HeldOutValues(held, weights, kernel.values(inputs, solutions))
    return WeightedFold(nuisance.imputer, kernel, solutions, trial, as_given[:, 0])


def solve_corrections(
    problem: LearningProblem,
    solver: Solver,
    sample: WeightedSample,
    corrections: Sequence[tuple[float, float]],
    lam: float,
) -> list[np.ndarray]:
    """The solution for each floor and share of the imputed points. The solver is left at the uncorrected fit."""
    uncorrected = problem.point_weights(sample, 1.0)
    factor = solver.preconditioner(uncorrected, problem.ridge(lam))
    solver.solve(uncorrected, problem.ridge(lam), factor)
    correcting = solver.branch()
    return [
        solver.coordinates
        if floor == 1
        else correcting.solve(problem.point_weights(sample, floor, share), problem.ridge(lam), factor)
        for floor, share in corrections
    ]
