"""The function for rows as given: a kernel, boosted trees and a line, fitted in each fold and stacked."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

from drkm4mc.learners.default.kernel.basis import LearntFunction
from drkm4mc.learners.default.learnt_kernel import LearntKernel
from drkm4mc.learners.default.line import Line, choose_ridge
from drkm4mc.learners.default.problem import FoldRows, LearningProblem, SearchBudget
from drkm4mc.learners.default.rule import MixedFunction
from drkm4mc.learners.default.stacking import Stack, Trial, fit_stack, pooled, search_stacks
from drkm4mc.learners.default.trees.bagging import grow_forests, without_useless_columns
from drkm4mc.learners.default.trees.boosting import Boosted
from drkm4mc.learners.default.trees.forest import Forest
from drkm4mc.learners.tuning.grid import NO_FLOOR, Axis, Grid
from drkm4mc.learners.tuning.search import Search
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import check_positive
from drkm4mc.parallel import in_threads


class Mixture(NamedTuple):
    """Of the components, in the order in which they are stacked. One that was not fitted has 0."""

    kernel: float
    line: float = 0.0
    trees: float = 0.0


PRIOR_WEIGHTS = Mixture(kernel=0.65, line=0.15, trees=0.2)  # which hold as far as the folds cannot tell better ones
POSTERIOR_DRAWS = 24  # for the uncertainty of a prediction. More steady its interval, and take longer to predict with
KERNEL_RIDGES = (8.0, 2.4, 0.7, 0.2)  # the candidates for 2nλ, about the 1 that the marginal likelihood implies


@dataclass(frozen=True)
class Components:
    """The parts of one function, from one fold or from all the rows.

    `coordinates` are those of the kernel's function. The next two are None in a fit of the kernel alone. The final
    fit has `posterior_draws`, as `Solver` gives them.
    """

    kernel: LearntKernel
    coordinates: np.ndarray
    line: Line | None = None
    boosted: Boosted | None = None
    posterior_draws: np.ndarray | None = None

    @property
    def forest(self) -> Forest | None:
        return self.boosted.forest if self.boosted else None

    def values(self, problem: LearningProblem, X: np.ndarray) -> np.ndarray:
        """Of those that were fitted, at encoded rows: shape (n_components, n_rows, n_functions)."""
        inputs = problem.inputs(X)
        values = [*self.kernel.values(inputs, [self.coordinates])]
        if self.line:
            values.append(self.line(inputs))
        if self.forest:
            values.append(self.forest(problem.filling.scores(X)))
        return np.array(values)

    def mixed(self, stack: Stack) -> MixedFunction:
        weights = Mixture(*stack.weights.tolist())
        function = self.kernel.function(weights.kernel * self.coordinates)
        coef = function.coef + (weights.line * self.line.on(function.basis).coef if self.line else 0)
        coef[-1] += stack.offset
        return MixedFunction(LearntFunction(function.basis, coef), weights.trees)


class AsGivenSearch(NamedTuple):
    """Each fold's rows and components, under the λ that the `search` chose, and how they are stacked."""

    rows: list[FoldRows]
    folds: list[Components]
    search: Search
    stack: Stack

    @property
    def shares(self) -> Mixture:
        return Mixture(*self.stack.shares.tolist())


def search_as_given(
    problem: LearningProblem, subjects: Subjects, rows: list[FoldRows], budget: SearchBudget, rng: np.random.Generator
) -> AsGivenSearch:
    """`rows` are the folds of the searched rows. The trees also learn from the other `subjects`."""
    grid = Grid(_lam_axis(problem), NO_FLOOR, problem.effective_rows_held(rows))
    ridges = [problem.ridge(lam) for lam in grid.lams.values]
    examples = [problem.examples(problem.usable(fold.train)) for fold in rows]
    *kernel_rngs, tree_rng = rng.spawn(len(rows) + 1)

    def fit_kernel(fold: int) -> tuple[LearntKernel, list[np.ndarray]]:
        train = examples[fold]
        kernel = LearntKernel.learn(problem, train, kernel_rngs[fold])
        solver = kernel.solver(train.inputs, train.y, kernel.baseline(train), budget.memory)
        return kernel, [solver.solve(train.weight, ridge) for ridge in ridges]

    kernels = list(in_threads(fit_kernel, range(len(rows)), budget.n_jobs, problem.plan.progress("learning")))
    lines: list[Line] = []
    forests: list[Boosted] = []
    if problem.plan.is_stacked:
        line_ridge = choose_ridge(examples[0]._replace(inputs=problem.terms.in_own_units(examples[0].inputs)))
        lines = [Line.fit(problem.terms, train, line_ridge) for train in examples]
        forests = grow_forests(problem, subjects, rows, tree_rng)

    held = [problem.usable(fold.held) for fold in rows]
    trials = [
        Trial(part, part.weight, kernel.values(problem.inputs(part.X), path)[:, None])
        for part, (kernel, path) in zip(held, kernels, strict=True)
    ]
    # λ is chosen for the kernel alone, since the correction for the paper's estimand uses it whatever its share.
    search, stack = search_stacks(trials, grid, np.ones(1), problem.outcome, problem.plan.criterion)
    folds = [
        Components(kernel, path[search.place], lines[fold] if lines else None, forests[fold] if forests else None)
        for fold, (kernel, path) in enumerate(kernels)
    ]
    if problem.plan.is_stacked:
        by_fold = [components.values(problem, part.X) for components, part in zip(folds, held, strict=True)]
        out_of_fold = np.concatenate(by_fold, axis=1)
        prior = np.array(PRIOR_WEIGHTS[: len(out_of_fold)])
        stack = fit_stack(problem.outcome, out_of_fold, *pooled(trials, grid.rows), prior / prior.sum())
    return AsGivenSearch(rows, folds, search, stack)


def _lam_axis(problem: LearningProblem) -> Axis:
    if problem.plan.lam is None:
        lams = np.array(KERNEL_RIDGES) / (2 * problem.n_rows)
        return Axis(tuple(lams.tolist()), usual=float(gmean(lams)))
    return Axis.given("lam", problem.plan.lam, check_positive, falling=True)


def refit_as_given(
    problem: LearningProblem, subjects: Subjects, searched: Subjects, found: AsGivenSearch, rng: np.random.Generator
) -> Components:
    """The kernel is solved again on all the rows. The line and the trees are the means of the folds'."""
    plan, folds = problem.plan, found.folds
    seen = problem.examples(problem.usable(searched))
    kernel = LearntKernel.pool(problem, [fold.kernel for fold in folds], seen, found.shares.kernel, rng)
    coordinates = kernel.baseline(seen)
    # A solution on the searched rows is a cheap start for one on all of them.
    for rows in [seen] if len(searched) == len(subjects) else [seen, problem.examples(problem.usable(subjects))]:
        solver = kernel.solver(rows.inputs, rows.y, coordinates, plan.memory / 2, plan.n_jobs)
        coordinates = solver.solve(rows.weight, problem.ridge(found.search.best.lam))

    lines = [fold.line for fold in folds if fold.line]
    forests = [fold.boosted for fold in folds if fold.boosted]
    line = replace(lines[0], coef=np.mean([line.coef for line in lines], axis=0)) if lines else None
    boosted = Boosted.mean(without_useless_columns(problem, found.rows, forests)) if found.shares.trees else None
    draws = solver.posterior_draws(problem.ridge(found.search.best.lam), POSTERIOR_DRAWS, np.random.default_rng(0))
    return Components(kernel, coordinates, line, boosted, draws)
