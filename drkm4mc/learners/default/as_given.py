"""The first search, on the rows as they stand: the kernel's λ, then the trees' share beside it.

The first fold or two are a pilot. A part that they give no share is not fitted in the others.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from drkm4mc.learners.default.bagging import FoldRows, can_grow_trees, grow, without_useless_columns
from drkm4mc.learners.default.folds import AsGivenFold, fit_as_given
from drkm4mc.learners.default.judging import HeldOutValues, Judged, judge, score_candidates
from drkm4mc.learners.default.plain_share import PLAIN_ROWS, plain_share
from drkm4mc.learners.default.problem import LearningProblem, SearchBudget
from drkm4mc.learners.default.trees.boosting import Boosted
from drkm4mc.learners.tuning.folds import make_splits
from drkm4mc.learners.tuning.grid import Grid
from drkm4mc.learners.tuning.search import pooled_scores
from drkm4mc.missing.subjects import Subjects
from drkm4mc.outcomes.recalibration import Recalibration
from drkm4mc.parallel import in_threads

TREE_SHARES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)  # each costs a recalibration
SHARE_PENALTY_RATE = 1.0  # times 1/n, for each unit of the trees' share: luck, and their time, against their gain
BAGGING_GAIN = 0.008  # of the score, by which the forests' mean beats the single forest that a fold can judge
PILOT_ROWS = 2000  # held out. With these one fold is a pilot, and it may rule the kernel out as well as the trees


class Mixture(NamedTuple):
    """The trees' share of the values, and the recalibration of their sum with the kernel's."""

    tree_share: float
    recalibration: Recalibration


@dataclass(frozen=True)
class AsGivenSearch:
    """`kernel` is the search for λ in the `folds`: those of all the `rows`, or the pilot alone.

    `boosted` has a forest for each of the `rows`, unless the trees have no share.
    """

    rows: list[FoldRows]
    folds: list[AsGivenFold]
    kernel: Judged
    boosted: list[Boosted]
    mixture: Mixture

    @property
    def rules_out_the_kernel(self) -> bool:
        return len(self.folds) < len(self.rows)


def search_as_given(
    problem: LearningProblem,
    searched: Subjects,
    grid: Grid,
    budget: SearchBudget,
    n_rows: float,
    rngs: tuple[np.random.Generator, np.random.Generator],
) -> AsGivenSearch:
    """`n_rows` is what the `searched` rows count for. The trees have the second of `rngs` to themselves."""
    rng, tree_rng = rngs
    assert problem.plan.folding is not None
    rows = [FoldRows(*map(searched.take, split)) for split in make_splits(problem.plan.folding, searched, rng)]
    kernel_rngs = rng.spawn(len(rows))

    def kernel_jobs_for(lams: Sequence[float], earlier: Sequence[AsGivenFold] = (), share: float = 0.0) -> list[Any]:
        learnt: list[Any] = [fold.kernel.learnt for fold in earlier] or [None] * len(rows)
        return [
            partial(fit_as_given, problem, *own, lams, budget.memory, own_rng, weights, share)
            for own, own_rng, weights in zip(rows, kernel_rngs, learnt, strict=True)
        ]

    kernel_jobs = kernel_jobs_for(grid.lams.values)
    tree_jobs = [partial(grow, problem, own, int(tree_rng.integers(2**31))) for own in rows]

    def run(kernels: Sequence[Any], trees: Sequence[Any]) -> tuple[list[AsGivenFold], list[Boosted]]:
        done = list(in_threads(operator.call, [*kernels, *trees], budget.n_jobs, problem.plan.progress("learning")))
        return done[: len(kernels)], done[len(kernels) :]

    def conclude(folds: list[AsGivenFold], boosted: list[Boosted]) -> AsGivenSearch:
        kernel = judge([fold.trial for fold in folds], grid, problem, n_rows * len(folds) / len(rows))
        mixture = Mixture(0.0, kernel.recalibration)
        if boosted:
            of_kernel = [fold.trial.values[:, kernel.search.place] for fold in folds]
            is_fitted = len(folds) == len(boosted)
            mixture = _mix(problem, rows, of_kernel if is_fitted else None, boosted, n_rows * len(boosted) / len(rows))
        return AsGivenSearch(rows, folds, kernel, boosted if mixture.tree_share else [], mixture)

    if problem.plan.has_partners and problem.outcome.suits_plain_kernel and n_rows < PLAIN_ROWS:
        usual_lam = [grid.lams.usual or float(np.median(grid.lams.values))]
        learnt, _ = run(kernel_jobs_for(usual_lam), [])
        plain, _ = run(kernel_jobs_for(usual_lam, learnt, 1.0), [])
        kernel_jobs = kernel_jobs_for(grid.lams.values, learnt, plain_share(problem, learnt, plain))
    if not can_grow_trees(problem, rows):
        return conclude(*run(kernel_jobs, []))
    is_large = len(problem.usable(rows[0].held)) >= PILOT_ROWS
    n_pilot = 1 if is_large else 2
    pilot = conclude(*run(kernel_jobs[:n_pilot], tree_jobs[:n_pilot]))
    needs_kernel = pilot.mixture.tree_share < 1 or not is_large
    folds, boosted = run(kernel_jobs[n_pilot:] if needs_kernel else [], tree_jobs[n_pilot:] if pilot.boosted else [])
    if pilot.boosted:
        boosted = without_useless_columns(problem, rows, pilot.boosted + boosted)
    return conclude(pilot.folds + folds, boosted)


def _mix(
    problem: LearningProblem,
    rows: list[FoldRows],
    of_kernel: list[np.ndarray] | None,
    boosted: list[Boosted],
    n_rows: float,
) -> Mixture:
    """The best out of fold, in the folds that are `boosted`. Without the kernel's values it is the trees alone."""
    shares = np.array(TREE_SHARES if of_kernel else [1.0])
    trials = []
    for place, (forest, _) in enumerate(boosted):
        judges = problem.usable(rows[place].held)
        values = shares[:, None] * forest(problem.filling.scores(judges.X))[:, None]
        if of_kernel:
            values += (1 - shares[:, None]) * of_kernel[place][:, None]
        trials.append(HeldOutValues(judges, judges.weight, values))
    scored = score_candidates(trials, problem, n_rows)
    _, criterion = pooled_scores(scored.folds, scored.scores)
    expected = criterion - BAGGING_GAIN * np.abs(criterion) * shares**2
    best = np.argmin(expected + SHARE_PENALTY_RATE * problem.outcome.penalty_unit(criterion.min()) * shares / n_rows)
    return Mixture(float(shares[best]), scored.recalibrations[best])
