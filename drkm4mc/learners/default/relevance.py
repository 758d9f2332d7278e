"""How much a fit makes of each of the user's columns, and of its being missing."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics import euclidean_distances

from drkm4mc.learners.default.inputs.flags import Flags
from drkm4mc.learners.default.kernel.basis import LearntFunction
from drkm4mc.learners.default.kernel.terms import Terms
from drkm4mc.learners.default.problem import LearningProblem
from drkm4mc.learners.default.rule import MixedFunction
from drkm4mc.learners.default.trees.boosting import Boosted
from drkm4mc.tables.schema import Schema


def permutation_variance(function: LearntFunction, terms: Terms, inputs: np.ndarray) -> np.ndarray:
    """The mean squared change in a function if a group's inputs are another row's, shape (n_groups,).

    The Matérn term's change is taken to first order, so that one pass serves all the groups.
    """
    basis, n_groups = function.basis, len(terms.first_guess)
    inputs = inputs[:: 1 + len(inputs) // basis.block_rows].astype(float)
    others = np.random.default_rng(0).permutation(inputs)
    scaled, moves = inputs * basis.scales, (others - inputs) * basis.scales
    decay = np.exp(-np.sqrt(3) * euclidean_distances(scaled, basis.centres))
    additive_moves = terms.additive(others) - terms.additive(inputs)
    group = np.append(terms.group, terms.of_additive[1])
    membership = csr_array((np.ones(len(group)), (np.arange(len(group)), group)), shape=(len(group), n_groups))

    variance = np.zeros(n_groups)
    for coef in function.coef[:-1].T:
        of_centres, of_additive = np.split(coef, [len(basis.centres)])
        pull = 3 * decay * of_centres
        gradient = pull @ basis.centres - pull.sum(axis=1, keepdims=True) * scaled
        changes = np.hstack([gradient * moves, additive_moves * of_additive]) @ membership
        variance += np.mean(changes**2, axis=0)
    return variance


def relevance_of(
    problem: LearningProblem, function: MixedFunction, boosted: Boosted | None, tree_share: float, inputs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of the values in each of the user's columns that vary, and of each flag. That in the trees is their gain."""
    terms = problem.terms
    by_group = (1 - tree_share) * as_shares(permutation_variance(function.kernel, terms, inputs))
    if boosted:
        by_group += tree_share * np.bincount(terms.group[: len(boosted.gain)], as_shares(boosted.gain), len(by_group))
    by_column, by_flag = np.split(by_group, [len(problem.column_of_group)])
    return by_column, by_flag


def flags_by_column(by_flag: np.ndarray, flags: Flags, schema: Schema) -> np.ndarray:
    """Each flag's relevance, shared among the user's columns that raise it; shape (n_columns,)."""
    first_encoded = np.array([span.start for span in schema.spans])
    columns = np.flatnonzero(flags.raises_flag[first_encoded])
    flag = flags.flag_of[first_encoded[columns]]
    return np.bincount(columns, by_flag[flag] / np.bincount(flag)[flag], len(schema.names))


def as_shares(relevance: np.ndarray) -> np.ndarray:
    return relevance / (relevance.sum() or 1)
