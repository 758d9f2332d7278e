"""Which rows are not independent: those of one group or person, and copies of one row."""

import warnings

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from drkm4mc.advice import Advice, TableWarning
from drkm4mc.parallel import SAMPLE_BLOCK_CELLS, blocks
from drkm4mc.tables.cleaning import listed_columns
from drkm4mc.tables.repeated_visits import find_visits
from drkm4mc.tables.schema import Schema

NEGLIGIBLE_COPIES = 0.02  # a smaller share of repeated rows flatters no figure, and is not looked into
ROWS_TO_SHOW_REPETITION = 12  # distinct rows whose counts have a common factor: missed copies against chance
COPIES_AGREEMENT = 0.95  # the share of sets of equal rows whose labels must agree
COPIES_OVER_CHANCE = 3.0  # and how many times the coincidences they must be: missed copies against pessimism
COPIES_COLUMNS = 100  # the most that are tried for near misses: time


def find_clusters(
    X: np.ndarray, schema: Schema, y: np.ndarray, targets: np.ndarray, groups: np.ndarray | None, are_counted: bool
) -> tuple[np.ndarray, list[str]]:
    """Number the rows so that those of one group, and copies of one row, share a number. Shape (n_rows,).

    Without `groups`, a person's repeated visits make a group, and a note says so. `y` numbers the outcomes, and
    `targets` has them as columns of numbers. Where the rows `are_counted`, repeats are different people.
    """
    copies = _find_copies(X, y, schema.column_of, are_counted)
    if groups is not None:
        n_rows = len(y)
        links = coo_array((np.ones(n_rows), (groups, n_rows + copies)), shape=(2 * n_rows, 2 * n_rows))
        return pd.factorize(connected_components(links, directed=False)[1][groups])[0], []
    if are_counted:
        return copies, []

    originals = slice(None) if copies[-1] == len(y) - 1 else np.unique(copies, return_index=True)[1]
    visits = find_visits(X[originals], list(schema.numeric_columns.values()), targets[originals])
    if visits is None:
        return copies, []
    names = [schema.names[column] for column in np.unique(schema.column_of[visits.columns])]
    note = Advice(
        f"The rows look like repeated visits of {visits.person.max() + 1:,} people, or the like: they repeat their "
        f"values of {listed_columns(names)}, and their outcomes go together. Each is taken as one group, so the "
        "figures are for new ones. To say yourself which rows belong together, pass ",
        Advice("groups", for_command="--group"),
        ", which may give each row its own.",
    )
    warnings.warn(note, TableWarning, stacklevel=4)
    return visits.person[copies], [note]


def _cell_hashes(X: np.ndarray, first_column: int = 0) -> np.ndarray:
    """A hash of each cell and its column, such that a row's hash is their sum."""
    cells = np.where(np.isnan(X), np.inf, X + 0.0)  # one spelling of a gap, and of zero
    columns = np.arange(first_column, first_column + X.shape[1], dtype=np.uint64)
    return pd.util.hash_array(cells.ravel()).reshape(X.shape) * (pd.util.hash_array(columns + 1) | 1)


def _find_copies(X: np.ndarray, y: np.ndarray, column_of: np.ndarray, are_counted: bool) -> np.ndarray:
    """Equal rows may be copies or, in a table of a few discrete columns, different people who happen to agree.

    To keep the latter in one fold would make a model look worse than it is, so copies must show themselves: by
    every row being repeated equally, or by agreeing in their labels and being too many for coincidence.
    """
    each_alone = np.arange(len(y))
    parts = blocks(len(X), SAMPLE_BLOCK_CELLS // X.shape[1])
    row_hash = np.concatenate([_cell_hashes(X[part]).sum(axis=1) for part in parts])
    equal, distinct_hashes = pd.factorize(row_hash)
    if len(y) - len(distinct_hashes) <= NEGLIGIBLE_COPIES * len(y):
        return each_alone

    labelled = pd.factorize(equal * (y.max() + 1) + y)[0]
    labelled_sizes = np.bincount(labelled)
    times = np.gcd.reduce(labelled_sizes)
    if times > 1 and len(labelled_sizes) >= ROWS_TO_SHOW_REPETITION and not are_counted:
        occurrence = pd.Series(labelled).groupby(labelled).cumcount().to_numpy()
        return pd.factorize(labelled * len(y) + occurrence // times)[0]

    sizes = np.bincount(equal)
    first_row = np.unique(equal, return_index=True)[1]
    agrees = labelled_sizes[labelled[first_row]] == sizes
    is_repeated = sizes > 1
    if agrees[is_repeated].mean() < COPIES_AGREEMENT:
        return each_alone
    by_chance = _coincidences(X[first_row], distinct_hashes, column_of)
    if is_repeated.sum() <= COPIES_OVER_CHANCE * by_chance:
        return each_alone
    is_copied = agrees & (sizes <= max(20, len(y) // 10))  # a larger set is a common answer, such as all zeros
    return pd.factorize(np.where(is_copied[equal], equal, len(y) + each_alone))[0]


def equal_pairs(values: np.ndarray) -> float:
    """How many pairs of these values are equal."""
    sizes = np.bincount(pd.factorize(values)[0])
    return float(sizes @ (sizes - 1) / 2)


def _coincidences(distinct: np.ndarray, row_hash: np.ndarray, column_of: np.ndarray) -> float:
    """About how many pairs of independent rows would be equal, judged from the pairs that differ in one column."""
    all_pairs = len(distinct) * (len(distinct) - 1) / 2
    expected = 0.0
    for column in np.unique(column_of)[:COPIES_COLUMNS]:
        span = np.flatnonzero(column_of == column)
        own_hash = _cell_hashes(distinct[:, span], span[0]).sum(axis=1)
        agreeing = equal_pairs(own_hash)
        expected = max(expected, equal_pairs(row_hash - own_hash) * agreeing / max(all_pairs - agreeing, 1))
    return expected
