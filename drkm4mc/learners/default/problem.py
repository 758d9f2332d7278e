"""What all the folds and the final fit share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs

from drkm4mc.learners.default.inputs.filling import Filling
from drkm4mc.learners.default.kernel.ard import Examples
from drkm4mc.learners.default.kernel.basis import MOST_ADDITIVE_AXES
from drkm4mc.learners.default.kernel.terms import Lines, Steps, Terms
from drkm4mc.learners.default.plan import DefaultPlan
from drkm4mc.learners.plan import FitPlan
from drkm4mc.learners.tuning.folds import Split, make_splits
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.nuisance import SEARCH_LEAST_ROWS, Nuisance, rows_for_models
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.options import check_budget
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.parallel import SAMPLE_BLOCK_CELLS, blocks, in_threads
from drkm4mc.tables.ranges import TAIL_GROWTH, Ranges
from drkm4mc.tables.schema import Schema
from drkm4mc.tables.warping import WARP_ROWS

FULL_FLAG_GAPS = 1500  # a flag with fewer gaps starts with less weight than a column, by the root of the ratio
CENTRES = (320, 512)  # a twentieth of the rows, within these. More find finer interactions, and cost time
SEARCH_IMPUTED_POINTS = 2000  # a fold draws fewer copies of each row once they would pass this, to save time
LEARNT_SEARCH_ROWS = 20_000  # the folds of a larger table hold a sample of this many rows, to save time
LEARNT_SEARCH_CELLS = 10_000_000  # and those of a wide table hold at most this many cells


class FoldRows(NamedTuple):
    train: Subjects
    held: Subjects
    nuisance: Nuisance


@dataclass(frozen=True)
class LearningProblem:
    """The kernel's inputs and terms, which have seen no outcome.

    Attributes
    ----------
    column_of_group : ndarray of shape (n_groups - n_flags,)
        The user's column that each of the kernel's weights belongs to.
    row_worth : float
        What a row of weight 1 counts for: less than 1 if the weights are uneven.
    n_rows : float
        What all the rows that the machine learns from count for.
    """

    plan: DefaultPlan
    outcome: Outcome
    ranges: Ranges
    filling: Filling
    terms: Terms
    column_of_group: np.ndarray
    row_worth: float
    n_rows: float
    n_usable: int
    n_clusters: int

    def ridge(self, lam: float) -> float:
        """The penalty beside a sum of losses. It stands for a prior, so it is the same for any part of the rows."""
        return 2 * lam * self.n_rows

    def effective_rows_held(self, folds: Sequence[FoldRows]) -> int:
        """The effective sample size of the rows that the folds hold out, each counted once."""
        n_held = len(np.unique(np.concatenate([self.usable(fold.held).row for fold in folds])))
        return max(1, round(self.n_rows * n_held / self.n_usable))

    def with_flags(self, is_selected: np.ndarray) -> Self:
        """With only these missingness indicators."""
        return replace(self, filling=replace(self.filling, flags=replace(self.filling.flags, is_selected=is_selected)))

    def usable(self, subjects: Subjects) -> Subjects:
        return _usable(subjects, self.plan)

    def inputs(self, X: np.ndarray) -> np.ndarray:
        """In single precision, shape (n_rows, n_inputs)."""
        inputs = np.empty((len(X), len(self.terms.group)), np.float32)
        for block in blocks(len(X), SAMPLE_BLOCK_CELLS // X.shape[1]):
            inputs[block] = self.filling(X[block])
        return inputs

    def examples(self, subjects: Subjects) -> Examples:
        weight = subjects.weight * self.row_worth
        return Examples(self.inputs(subjects.X), subjects.y, weight, subjects.cluster, subjects.outcome)

    def point_weights(self, sample: WeightedSample, floor: float, imputed_share: float = 1.0) -> np.ndarray:
        """Signed weights, on the scale of those of `examples`."""
        weights = sample.weights(floor) * sample.damping(imputed_share) * sample.row_weight * self.row_worth
        if self.plan.recipe.method.uses_imputer:
            return weights
        return weights * self.row_worth * sample.row_weight.sum() / weights.sum()

    def n_centres(self, n_rows: int) -> int:
        n_people = min(n_rows, self.n_clusters)
        is_wide = len(self.terms.group) > self.n_rows  # then as many centres as people would span them, and show them
        usual = min(np.clip(n_rows // 20, *CENTRES), n_people // 3 if is_wide else np.inf)
        return self.plan.n_components or max(1, int(usual))


def _usable(subjects: Subjects, plan: FitPlan) -> Subjects:
    """The rows that the method learns from as they stand."""
    return subjects if plan.recipe.method.uses_imputer else subjects.take(subjects.patterns.complete)


def prepare(subjects: Subjects, schema: Schema, plan: DefaultPlan) -> LearningProblem:
    """Everything that needs no outcome. CC and WCC see only the complete rows."""
    usable = _usable(subjects, plan)
    modelled = rows_for_models(usable, np.random.default_rng(0), plan.memory)
    # Under a link that bends, a line would run wild in a long tail, so the range then ends as soon as in a short one.
    most_growth = max(TAIL_GROWTH) if subjects.outcome.loss.has_identity_link else min(TAIL_GROWTH)
    ranges = Ranges.of(usable.people.for_quantiles(usable.X), schema, most_growth)
    filling = Filling.fit(modelled.X, modelled.weight, schema, modelled.people, ranges)

    column_of_group, group = np.unique(schema.column_of[filling.used], return_inverse=True)
    n_flags = len(filling.flags.rate)
    group = np.concatenate([group, len(column_of_group) + np.arange(n_flags)])
    flag_shares = np.sqrt(np.minimum(1, filling.flags.rate * len(usable) / FULL_FLAG_GAPS))
    first_guess = np.append(np.ones(len(column_of_group)), flag_shares) / len(column_of_group)
    inputs = filling(modelled.X[:: 1 + len(modelled) // WARP_ROWS])
    steps = Steps.fit(inputs, np.append(filling.warping.is_graded, np.zeros(n_flags, bool)))

    n_rows = usable.effective_size
    lines = Lines.fit(filling.scores(modelled.X), filling.warping)
    terms = Terms(group, first_guess, steps, lines)
    return LearningProblem(
        plan,
        subjects.outcome,
        ranges,
        filling,
        terms,
        column_of_group,
        n_rows / usable.weight.sum(),
        n_rows,
        len(usable),
        subjects.cluster.max() + 1,
    )


class SearchBudget(NamedTuple):
    """The threads, the most rows, and the bytes for each thread's stored features."""

    n_jobs: int
    most_rows: int
    memory: float


def search_budget(problem: LearningProblem, subjects: Subjects) -> SearchBudget:
    plan = problem.plan
    n_inputs = len(problem.terms.group)
    n_additive = n_inputs + len(problem.terms.steps.source)
    n_centres = problem.n_centres(len(subjects))
    n_coordinates = n_centres + min(n_additive, 2 * MOST_ADDITIVE_AXES, 2 * len(subjects))
    points_per_row = problem.plan.recipe.points(subjects) / len(subjects)
    bytes_per_row = 16 * (n_centres + n_additive) + points_per_row * (16 * n_inputs + 60 * subjects.outcome.n_strata)
    fixed_bytes = (24 + 8 * subjects.outcome.loss.n_functions) * n_coordinates**2 + 8 * n_coordinates * n_inputs

    least_rows = min(len(subjects), SEARCH_LEAST_ROWS)
    check_budget(
        "The learnt kernel",
        fixed_bytes + least_rows * bytes_per_row,
        plan.memory,
        "use fewer columns or n_components",
    )
    affordable_rows = (plan.memory - fixed_bytes) / 2 / bytes_per_row
    usual_rows = np.clip(LEARNT_SEARCH_CELLS // n_inputs, 2000, LEARNT_SEARCH_ROWS)
    n_rows = int(max(least_rows, min(len(subjects), usual_rows, affordable_rows)))

    thread_bytes = fixed_bytes + n_rows * bytes_per_row
    stored_bytes = min(plan.memory / 4, 4 * n_rows * points_per_row * (n_centres + n_additive + 1))
    n_jobs = np.clip(plan.memory // (thread_bytes + stored_bytes), 1, effective_n_jobs(plan.n_jobs))
    return SearchBudget(int(n_jobs), n_rows, stored_bytes)


def make_folds(
    problem: LearningProblem, searched: Subjects, nuisance: Nuisance, budget: SearchBudget, rng: np.random.Generator
) -> list[FoldRows]:
    """They share the propensity model of `nuisance`, but each has an imputer of its own."""
    assert problem.plan.folding is not None
    splits = make_splits(problem.plan.folding, searched, rng)
    recipe = replace(problem.plan.recipe, most_imputed=SEARCH_IMPUTED_POINTS)

    def make_fold(task: tuple[Split, np.random.Generator]) -> FoldRows:
        split, fold_rng = task
        train, held = map(searched.take, split)
        if len(problem.usable(train)) == 0 or len(held) == 0:
            raise ValueError("A fold has no usable training rows or no held-out rows. Use other folds, such as cv=5.")
        return FoldRows(train, held, nuisance.with_imputer_from(train, recipe.copies(train), fold_rng))

    return list(in_threads(make_fold, list(zip(splits, rng.spawn(len(splits)), strict=True)), budget.n_jobs))
