"""What all the folds and the final fit share."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from joblib import effective_n_jobs

from drkm4mc.learners.default.inputs.filling import Filling
from drkm4mc.learners.default.kernel.ard import Examples
from drkm4mc.learners.default.kernel.basis import MOST_ADDITIVE_AXES
from drkm4mc.learners.default.kernel.terms import Steps, Terms
from drkm4mc.learners.default.plan import DefaultPlan
from drkm4mc.learners.plan import FitPlan
from drkm4mc.missing.subjects import Subjects
from drkm4mc.missing.weighting.nuisance import SEARCH_LEAST_ROWS, rows_for_models
from drkm4mc.missing.weighting.sample import WeightedSample
from drkm4mc.options import check_budget
from drkm4mc.outcomes.outcome import Outcome
from drkm4mc.parallel import SAMPLE_BLOCK_CELLS, blocks
from drkm4mc.tables.schema import Schema
from drkm4mc.tables.warping import WARP_ROWS

FULL_FLAG_GAPS = 300  # with fewer, a flag's first weight is below a column's, as the root: information against noise
CENTRES = (400, 512)  # a twentieth of the rows, within these: fine interactions against time to fit and predict
CENTRES_PER_ROW = 2  # at most, since more add nothing
WIDE_CENTRES_PER_ROW = 0.4  # with more columns than rows, so that the centres cannot span the rows
LEARNT_SEARCH_ROWS = 20_000  # a larger table's weights, λ and calibration come from a sample: time against noise
LEARNT_SEARCH_CELLS = 10_000_000  # the same for a wide table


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
    filling: Filling
    terms: Terms
    column_of_group: np.ndarray
    row_worth: float
    n_rows: float
    n_clusters: int

    def ridge(self, lam: float) -> float:
        """The penalty beside a sum of losses. It stands for a prior, so it is the same for any part of the rows."""
        return 2 * lam * self.n_rows

    def hearing(self, is_heard: np.ndarray) -> Self:
        """With only these flags."""
        return replace(self, filling=replace(self.filling, flags=replace(self.filling.flags, is_heard=is_heard)))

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

    def imputed_examples(self, sample: WeightedSample, subjects: Subjects) -> Examples:
        """The complete rows and the imputed copies of a sample of these subjects, without the corrections."""
        anchors = np.flatnonzero(sample.anchor)
        weight = self.point_weights(sample, 1.0)[anchors]
        cluster = subjects.cluster[sample.subject[anchors]]
        return Examples(self.inputs(sample.X[anchors]), sample.y[anchors], weight, cluster, subjects.outcome)

    def point_weights(self, sample: WeightedSample, floor: float, imputed_share: float = 1.0) -> np.ndarray:
        """Signed weights, on the scale of those of `examples`."""
        weights = sample.weights(floor) * sample.damping(imputed_share) * sample.row_weight * self.row_worth
        if self.plan.recipe.method.uses_imputer:
            return weights
        return weights * self.row_worth * sample.row_weight.sum() / weights.sum()

    def n_centres(self, n_rows: int) -> int:
        per_row = WIDE_CENTRES_PER_ROW if len(self.terms.group) > self.n_rows else CENTRES_PER_ROW
        usual = min(np.clip(n_rows // 20, *CENTRES), per_row * min(n_rows, self.n_clusters))
        return self.plan.n_components or max(1, int(usual))


def _usable(subjects: Subjects, plan: FitPlan) -> Subjects:
    """The rows that the method learns from as they stand."""
    return subjects if plan.recipe.method.uses_imputer else subjects.take(subjects.patterns.complete)


def prepare(subjects: Subjects, schema: Schema, plan: DefaultPlan, rng: np.random.Generator) -> LearningProblem:
    """Everything that needs no outcome. CC and WCC see only the complete rows."""
    usable = _usable(subjects, plan)
    modelled = rows_for_models(usable, rng, plan.memory)
    filling = Filling.fit(modelled.X, modelled.weight, schema, modelled.people)

    column_of_group, group = np.unique(schema.column_of[filling.used], return_inverse=True)
    n_flags = len(filling.flags.rate)
    group = np.concatenate([group, len(column_of_group) + np.arange(n_flags)])
    flag_shares = np.sqrt(np.minimum(1, filling.flags.rate * len(usable) / FULL_FLAG_GAPS))
    first_guess = np.append(np.ones(len(column_of_group)), flag_shares) / len(column_of_group)
    inputs = filling(modelled.X[:: 1 + len(modelled) // WARP_ROWS])
    steps = Steps.fit(inputs, np.append(filling.warping.is_graded, np.zeros(n_flags, bool)))

    n_rows = usable.effective_size
    terms = Terms(group, first_guess, steps)
    return LearningProblem(
        plan,
        subjects.outcome,
        filling,
        terms,
        column_of_group,
        n_rows / usable.weight.sum(),
        n_rows,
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
    fixed_bytes = 32 * n_coordinates**2 + 8 * n_coordinates * n_inputs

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
