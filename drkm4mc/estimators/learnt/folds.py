"""The work inside one fold. It learns its own kernel, without sight of the rows that judge it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from drkm4mc import constants
from drkm4mc.estimators.learnt.judging import Trial
from drkm4mc.estimators.learnt.learner import Learner
from drkm4mc.machine.learnt.basis import Basis, LearntFunction, Prior, make_basis
from drkm4mc.machine.learnt.logistic import Design, Solver
from drkm4mc.machine.learnt.weights import Examples, KernelWeights, LogWeights, learn_weights
from drkm4mc.missing.drawing import Drawer
from drkm4mc.missing.patterns import Subjects
from drkm4mc.missing.sample import WeightedSample
from drkm4mc.tuning.folds import Split
from drkm4mc.tuning.grid import Grid
from drkm4mc.tuning.recalibration import Recalibration


@dataclass(frozen=True)
class Kernel:
    """Learnt weights, and a basis that stands for their kernel.

    Attributes
    ----------
    surprise : ndarray of shape (n_clusters,)
        How hard each cluster's labels were to predict.
    """

    logs: LogWeights
    weights: KernelWeights
    surprise: np.ndarray
    basis: Basis
    prior: Prior

    @classmethod
    def learn(cls, learner: Learner, rows: Examples, rng: np.random.Generator) -> Self:
        logs, weights, by_row = learn_weights(learner.terms, rows, rng)
        surprise = np.zeros(learner.n_clusters)
        np.maximum.at(surprise, rows.cluster, by_row)
        n_centres = min(learner.n_centres(len(rows.y)), constants.FOLD_CENTRES)
        return cls(logs, weights, surprise, *make_basis(learner.terms, weights, rows, by_row, n_centres, rng))

    @classmethod
    def pool(cls, learner: Learner, kernels: Sequence["Kernel"], rows: Examples, rng: np.random.Generator) -> Self:
        """The final kernel: the mean of the folds' log weights, refined on `rows`, with centres drawn near them."""
        logs, weights, _ = learn_weights(learner.terms, rows, rng, LogWeights.mean([kernel.logs for kernel in kernels]))
        surprise = np.max([kernel.surprise for kernel in kernels], axis=0)
        n_centres = learner.n_centres(max(len(rows.y), round(learner.n_rows)))
        return cls(
            logs, weights, surprise, *make_basis(learner.terms, weights, rows, surprise[rows.cluster], n_centres, rng)
        )

    def solver(
        self,
        inputs: np.ndarray,
        y: np.ndarray,
        start: np.ndarray,
        memory: float,
        n_jobs: int | None = 1,
        tol: float = constants.LOGISTIC_TOL,
    ) -> Solver:
        return Solver(Design(self.basis, self.prior, inputs, memory, n_jobs), y, start, tol)

    def base_rates(self, rows: Examples) -> np.ndarray:
        return Solver.base_rates(self.prior, rows.y, rows.weight, rows.n_classes)

    def function(self, coordinates: np.ndarray, recalibration: Recalibration) -> LearntFunction:
        coef = self.prior.to_coefficients(coordinates).astype(float)
        return LearntFunction(self.basis.in_double_precision(), recalibration.of_coefficients(coef))

    def log_odds(self, inputs: np.ndarray, solutions: Sequence[np.ndarray]) -> np.ndarray:
        """Shape (n_points, n_solutions, n_functions)."""
        values = LearntFunction(self.basis, self.prior.to_coefficients(np.hstack(solutions)))(inputs)
        return values.reshape(len(inputs), len(solutions), solutions[0].shape[1])


class AsGivenFold(NamedTuple):
    """A fold's fit to the rows as they stand. `path` has the solution for each λ."""

    train: Subjects
    held: Subjects
    kernel: Kernel
    path: list[np.ndarray]
    trial: Trial[Subjects]


class WeightedFold(NamedTuple):
    """A fold's fit to its weighted sample, with a solution for each candidate.

    `as_given` has the other fit's log odds at the same held-out points.
    """

    imputer: Drawer | None
    kernel: Kernel
    solutions: list[np.ndarray]
    trial: Trial[WeightedSample]
    as_given: np.ndarray


class Weighting(NamedTuple):
    """How the weighted sample is fitted.

    Attributes
    ----------
    own_kernel : bool
        Whether it learns another kernel than that of the rows as they stand.
    as_given_share : float
        The part that the fit as given has in the paper's answer. It is 0 with a kernel of its own.
    held_floor : float
        The floor of the held-out weights.
    """

    grid: Grid
    own_kernel: bool
    as_given_share: float
    held_floor: float

    def blend(self, weighted: np.ndarray, as_given: np.ndarray) -> np.ndarray:
        """The coordinates of the paper's answer, from those of the two fits."""
        return (1 - self.as_given_share) * weighted + self.as_given_share * as_given


def fit_as_given(
    learner: Learner, subjects: Subjects, split: Split, lams: Sequence[float], memory: float, rng: np.random.Generator
) -> AsGivenFold:
    train = subjects.take(split.train)
    held = subjects.take(split.held)
    if len(learner.usable(train)) == 0 or len(held) == 0:
        raise ValueError("A fold has no usable training rows or no held-out rows. Use other folds, such as cv=5.")
    rows = learner.examples(learner.usable(train))
    kernel = Kernel.learn(learner, rows, rng)
    solver = kernel.solver(rows.inputs, rows.y, kernel.base_rates(rows), memory)
    path = [solver.solve(rows.weight, learner.ridge(lam)) for lam in lams]
    judges = learner.usable(held)
    trial = Trial(judges, judges.weight, kernel.log_odds(learner.inputs(judges.X), path))
    return AsGivenFold(train, held, kernel, path, trial)


def fit_weighted(
    learner: Learner, fold: AsGivenFold, place: int, weighting: Weighting, memory: float, rng: np.random.Generator
) -> WeightedFold:
    """`place` is that of the chosen λ in the fold's path."""
    floors = weighting.grid.floors.values
    nuisance = learner.plan.recipe.nuisance(fold.train, rng)
    train = nuisance.sample(fold.train, floors, rng)
    held = nuisance.sample(fold.held, [weighting.held_floor], rng)

    kernel, start = fold.kernel, fold.path[place]
    if weighting.own_kernel:
        rows = learner.imputed_examples(train, fold.train)
        kernel = Kernel.learn(learner, rows, rng)
        start = kernel.base_rates(rows)
    solver = kernel.solver(learner.inputs(train.X), train.y, start, memory, tol=constants.LOGISTIC_SEARCH_TOL)
    by_lam = [solve_floors(learner, solver, train, floors, lam) for lam in weighting.grid.lams.values]
    solutions = [weighting.blend(solution, start) for by_floor in zip(*by_lam, strict=True) for solution in by_floor]

    inputs = learner.inputs(held.X)
    as_given = fold.kernel.log_odds(inputs, [fold.path[place]])
    weights = held.weights(weighting.held_floor) * held.subject_weight[held.subject]
    trial = Trial(held, weights, kernel.log_odds(inputs, solutions))
    return WeightedFold(nuisance.imputer, kernel, solutions, trial, as_given[:, 0])


def solve_floors(
    learner: Learner, solver: Solver, sample: WeightedSample, floors: Sequence[float], lam: float
) -> list[np.ndarray]:
    """The solution at each floor, highest first. The solver is left at the fit without corrections."""
    uncorrected = learner.point_weights(sample, 1.0)
    factor = solver.preconditioner(uncorrected, learner.ridge(lam))
    solver.solve(uncorrected, learner.ridge(lam), factor)
    correcting = solver.branch()
    return [
        solver.coordinates
        if floor == 1
        else correcting.solve(learner.point_weights(sample, floor), learner.ridge(lam), factor)
        for floor in floors
    ]
