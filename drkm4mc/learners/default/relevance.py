"""How much a fit makes of each of the user's columns, and of its being missing."""

from collections.abc import Sequence

import numpy as np

from drkm4mc.learners.default.inputs.flags import Flags
from drkm4mc.learners.default.kernel.basis import LearntFunction
from drkm4mc.learners.default.mixing import KernelSolution
from drkm4mc.learners.default.problem import LearningProblem
from drkm4mc.learners.default.trees.boosting import Boosted
from drkm4mc.tables.schema import Schema

SHUFFLED_ROWS = 500  # with more, the kernel's weights tell the columns apart: time
SHUFFLED_GROUPS = 100  # time


def relevance_of(
    problem: LearningProblem,
    solution: KernelSolution,
    inputs: np.ndarray,
    boosted: Sequence[Boosted],
    tree_share: float,
    schema: Schema,
) -> tuple[np.ndarray, np.ndarray]:
    """Of the values in each column, shape (n_columns,), and of each flag, shape (n_flags,).

    The kernel's is the variance that it expects over the `inputs`, and the trees' is the gain of their splits. Few rows
    leave the kernel's weights alike, so then it is the variance that its fitted function has.
    """
    if problem.n_rows < SHUFFLED_ROWS and len(problem.terms.first_guess) <= SHUFFLED_GROUPS:
        by_group = _by_shuffling(solution.function(), problem.terms.group, inputs[:SHUFFLED_ROWS])
    else:
        by_group = solution.kernel.weights.relevance(problem.terms, inputs)
    if tree_share:
        gain = np.sum([own.gain for own in boosted], axis=0)
        of_trees = np.bincount(problem.terms.group[: len(gain)], as_shares(gain), len(by_group))
        by_group = (1 - tree_share) * as_shares(by_group) + tree_share * of_trees
    by_column, by_flag = np.split(by_group, [len(problem.column_of_group)])
    return np.bincount(problem.column_of_group, by_column, len(schema.names)), by_flag


def _by_shuffling(function: LearntFunction, group: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Half the mean squared change on giving each row another's inputs of one group, shape (n_groups,)."""
    others = np.random.default_rng(0).permutation(inputs)
    values = function(inputs)
    changes = [function(np.where(group == own, others, inputs)) - values for own in range(group.max() + 1)]
    return np.mean(np.square(changes), axis=(1, 2)) / 2


def flags_by_column(by_flag: np.ndarray, flags: Flags, schema: Schema) -> np.ndarray:
    """Each flag's relevance, shared among the user's columns that raise it; shape (n_columns,)."""
    first_encoded = np.array([span.start for span in schema.spans])
    columns = np.flatnonzero(flags.raises_flag[first_encoded])
    flag = flags.flag_of[first_encoded[columns]]
    return np.bincount(columns, by_flag[flag] / np.bincount(flag)[flag], len(schema.names))


def as_shares(relevance: np.ndarray) -> np.ndarray:
    return relevance / (relevance.sum() or 1)
