"""The two searches: for λ on the rows as they stand, then for the propensity floor on the weighted sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from drkm4mc import constants
from drkm4mc.estimators.learnt.folds import AsGivenFold, WeightedFold, Weighting, fit_as_given, fit_weighted
from drkm4mc.estimators.learnt.judging import Judged, judge
from drkm4mc.estimators.learnt.learner import Learner, search_budget
from drkm4mc.missing.dependence import dependence_on_label
from drkm4mc.missing.patterns import Subjects
from drkm4mc.options import check_positive
from drkm4mc.parallel import in_threads
from drkm4mc.tuning.folds import make_splits
from drkm4mc.tuning.grid import NO_FLOOR, NO_SIGMA, Axis, Grid, floor_axis, judging_floor

Result = TypeVar("Result")


@dataclass(frozen=True)
class WeightedSearch:
    weighting: Weighting
    folds: list[WeightedFold]
    judged: Judged


@dataclass(frozen=True)
class Tuned:
    """What the folds of the `searched` rows found. `weighted` is None where no rows need weighting.

    `share` is their part of the rows that the method learns from.
    """

    searched: Subjects
    share: float
    folds: list[AsGivenFold]
    as_given: Judged
    weighted: WeightedSearch | None

    @property
    def if_complete(self) -> Judged:
        return self.weighted.judged if self.weighted else self.as_given

    @property
    def results(self) -> dict[str, np.ndarray]:
        """Both searches in one table. `weighted` marks the second."""
        tables = [self.as_given.search.results, *([self.weighted.judged.search.results] if self.weighted else [])]
        joined = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
        return joined | {"weighted": np.arange(len(joined["lam"])) >= len(tables[0]["lam"])}


def tune(learner: Learner, subjects: Subjects, rng: np.random.Generator) -> Tuned:
    plan = learner.plan
    assert plan.folding is not None
    floors = floor_axis(plan.floor, plan.recipe, subjects)
    n_jobs, most_rows, memory = search_budget(learner, subjects)
    searched = plan.recipe.rows_to_search(subjects, most_rows, rng)
    share = plan.recipe.learning_rows(searched) / plan.recipe.learning_rows(subjects)
    n_rows = learner.n_rows * share

    def in_each_fold(work: Callable[..., Result], folds: Sequence[Any], stage: str) -> list[Result]:
        tasks = list(zip(folds, rng.spawn(len(folds)), strict=True))
        return list(in_threads(lambda task: work(*task), tasks, n_jobs, plan.progress(stage)))

    lams = _lam_axis(learner, constants.LEARNT_LAM_DECADES)
    grid = Grid(lams, NO_SIGMA, NO_FLOOR, round(n_rows), constants.LEARNT_PENALTY_RATE)
    folds = in_each_fold(
        lambda split, own_rng: fit_as_given(learner, searched, split, lams.values, memory, own_rng),
        make_splits(plan.folding, searched, rng),
        "learning the kernel",
    )
    as_given = judge([fold.trial for fold in folds], grid, plan, n_rows)
    if not plan.recipe.needs_propensity(subjects):
        return Tuned(searched, share, folds, as_given, None)

    weighting = _plan_weighting(learner, searched, replace(grid, floors=floors), as_given.search.best.lam)
    weighted_folds = in_each_fold(
        lambda fold, own_rng: fit_weighted(learner, fold, as_given.place, weighting, memory, own_rng), folds, "tuning"
    )
    judged = judge([fold.trial for fold in weighted_folds], weighting.grid, plan, n_rows)
    return Tuned(searched, share, folds, as_given, WeightedSearch(weighting, weighted_folds, judged))


def _lam_axis(learner: Learner, decades: tuple[float, ...]) -> Axis:
    if learner.plan.lam is None:
        caution = 1 + constants.ROWS_TO_DOUBLE_LAM / learner.n_rows
        return Axis.around(caution * constants.USUAL_LAM_LEARNT / learner.n_rows, decades)
    return Axis.given("lam", learner.plan.lam, check_positive, falling=True)


def _plan_weighting(learner: Learner, searched: Subjects, grid: Grid, as_given_lam: float) -> Weighting:
    """Where gaps say nothing of the label, the two fits estimate one thing, and their mean is better than either.

    Where they do, the fit as given has no part in the other. If they say much, it is not even a guide: the weighted
    sample gets its own λ and, with DR, its own kernel.
    """
    recipe = learner.plan.recipe
    held_floor = judging_floor(recipe, searched, grid.rows, constants.LEARNT_JUDGING_FLOOR_RATE)
    grid = replace(grid, penalty_rate=constants.LEARNT_FLOOR_PENALTY_RATE)
    dependence = dependence_on_label(searched)
    if dependence > constants.STRONG_DEPENDENCE:
        grid = replace(grid, lams=_lam_axis(learner, constants.WEIGHTED_LAM_DECADES))
        return Weighting(grid, recipe.method.uses_imputer, 0.0, held_floor)
    share = constants.AS_GIVEN_SHARE if recipe.method.uses_imputer and dependence == 0 else 0.0
    return Weighting(replace(grid, lams=Axis((as_given_lam,))), False, share, held_floor)
