"""The two searches: on the rows as they stand, then for the propensity floor on the weighted sample."""

from dataclasses import dataclass, replace

import numpy as np

from drkm4mc.learners.default.as_given import AsGivenSearch, search_as_given
from drkm4mc.learners.default.folds import AsGivenFold, SampleFit, WeightedFold, fit_weighted
from drkm4mc.learners.default.judging import Judged, judge
from drkm4mc.learners.default.mixing import KernelSolution
from drkm4mc.learners.default.problem import LearningProblem, search_budget
from drkm4mc.learners.tuning.grid import AIPW_FLOOR_RATE, NO_FLOOR, Axis, Candidate, Grid, floor_axis, judging_floor
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.dependence import dependence_on_outcome
from drkm4mc.options import check_positive
from drkm4mc.parallel import in_threads

LEARNT_LAM_DECADES = (0.8, 0.4, 0.0, -0.4, -0.8, -1.2)  # about the usual value. More values cost time
LEARNT_PENALTY_RATE = 0.7  # a grid's penalty rate, for λ: luck against adaptation
LEARNT_FLOOR_PENALTY_RATE = 0.25  # and for the floor
STRONG_DEPENDENCE = 0.04  # of deviance for each row, from which the weighted sample gets its own kernel: time
AS_GIVEN_SHARE = 0.5  # in the paper's estimand, if gaps say nothing of the outcome: the imputer's noise against bias
WEIGHTED_LAM_DECADES = (0.5, 0.0, -0.5)  # for the weighted sample, if gaps depend strongly on the outcome: time
BOLDER_LAM_DECADES = (0.0, -0.5, -1.0)  # the same where it has no kernel of its own, and must bend another's
IMPUTED_SHARES = (1.0, 0.0)  # under an unbounded loss, a wrong imputer's points add much noise: time
USUAL_LAM_LEARNT = 0.9  # times 1/n. The marginal likelihood implies 0.5, which is too bold out of fold
ROWS_TO_DOUBLE_LAM = 250  # and it grows by this over n, because few rows flatter the weights learnt from them


@dataclass(frozen=True)
class WeightedSearch:
    sample_fit: SampleFit
    folds: list[WeightedFold]
    judged: Judged


@dataclass(frozen=True)
class Searches:
    """What the folds of the `searched` rows found. `weighted` is None where no rows need weighting.

    `share` is their part of the rows that the method learns from.
    """

    searched: Subjects
    share: float
    as_given: AsGivenSearch
    weighted: WeightedSearch | None

    @property
    def chosen(self) -> Candidate:
        return (self.weighted.judged if self.weighted else self.as_given.kernel).search.best

    def solutions_in(self, place: int) -> tuple[KernelSolution, KernelSolution | None]:
        """One fold's kernel under the chosen settings: on the rows as they stand, and on the weighted sample."""
        fold, judged = self.as_given.folds[place], self.as_given.kernel
        as_given = KernelSolution(fold.kernel, fold.path[judged.search.place], judged.recalibration)
        if self.weighted is None:
            return as_given, None
        weighted, judged = self.weighted.folds[place], self.weighted.judged
        return as_given, KernelSolution(weighted.kernel, weighted.solutions[judged.search.place], judged.recalibration)

    @property
    def results(self) -> dict[str, np.ndarray]:
        """Both searches in one table. `weighted` marks the second."""
        tables = [
            self.as_given.kernel.search.results,
            *([self.weighted.judged.search.results] if self.weighted else []),
        ]
        tables[0] = dict.fromkeys(tables[-1], np.ones(len(tables[0]["lam"]))) | tables[0]
        joined = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
        return joined | {"weighted": np.arange(len(joined["lam"])) >= len(tables[0]["lam"])}


def tune(
    problem: LearningProblem, subjects: Subjects, rng: np.random.Generator, tree_rng: np.random.Generator
) -> Searches:
    plan = problem.plan
    floors = floor_axis(plan.floor, plan.recipe, subjects)
    budget = search_budget(problem, subjects)
    searched = plan.recipe.rows_to_search(subjects, budget.most_rows, rng)
    share = plan.recipe.learning_rows(searched) / plan.recipe.learning_rows(subjects)
    n_rows = problem.n_rows * share

    grid = Grid(_lam_axis(problem, LEARNT_LAM_DECADES), NO_FLOOR, round(n_rows), penalty_rate=LEARNT_PENALTY_RATE)
    as_given = search_as_given(problem, searched, grid, budget, n_rows, (rng, tree_rng))
    if not plan.recipe.needs_propensity(subjects):
        return Searches(searched, share, as_given, None)

    sample_fit = _plan_weighting(problem, searched, replace(grid, floors=floors), as_given.kernel.search.best.lam)

    def fit_fold(task: tuple[AsGivenFold, np.random.Generator]) -> WeightedFold:
        fold, own_rng = task
        return fit_weighted(problem, fold, as_given.kernel.search.place, sample_fit, budget.memory, own_rng)

    tasks = list(zip(as_given.folds, rng.spawn(len(as_given.folds)), strict=True))
    folds = list(in_threads(fit_fold, tasks, budget.n_jobs, plan.progress("tuning")))
    judged = judge([fold.trial for fold in folds], sample_fit.grid, problem, n_rows * len(folds) / len(as_given.rows))
    return Searches(searched, share, as_given, WeightedSearch(sample_fit, folds, judged))


def _lam_axis(problem: LearningProblem, decades: tuple[float, ...]) -> Axis:
    if problem.plan.lam is None:
        caution = 1 + ROWS_TO_DOUBLE_LAM / problem.n_rows
        return Axis.around(caution * USUAL_LAM_LEARNT / problem.n_rows, decades)
    return Axis.given("lam", problem.plan.lam, check_positive, falling=True)


def _plan_weighting(problem: LearningProblem, searched: Subjects, grid: Grid, as_given_lam: float) -> SampleFit:
    """Where gaps say nothing of the outcome, the two fits estimate one thing, and their mean is better than either.

    Where they do, the fit as given has no part in the other. If they say much, it is not even a guide: the weighted
    sample gets its own λ and, with DR on classes, its own kernel. A number's would follow a wrong imputer too far.
    """
    recipe = problem.plan.recipe
    held_floor = judging_floor(recipe, searched, grid.rows, AIPW_FLOOR_RATE)
    grid = replace(grid, penalty_rate=LEARNT_FLOOR_PENALTY_RATE)
    dependence = dependence_on_outcome(searched)
    if dependence > 0 and recipe.method.uses_imputer and problem.outcome.has_own_criterion:
        grid = replace(grid, imputed_shares=IMPUTED_SHARES)
    if dependence > STRONG_DEPENDENCE:
        borrows_kernel = recipe.method.uses_imputer and problem.outcome.has_own_criterion
        grid = replace(grid, lams=_lam_axis(problem, BOLDER_LAM_DECADES if borrows_kernel else WEIGHTED_LAM_DECADES))
        return SampleFit(grid, recipe.method.uses_imputer and not borrows_kernel, 0.0, held_floor)
    share = AS_GIVEN_SHARE if recipe.method.uses_imputer and dependence == 0 else 0.0
    return SampleFit(replace(grid, lams=Axis((as_given_lam,))), False, share, held_floor)
