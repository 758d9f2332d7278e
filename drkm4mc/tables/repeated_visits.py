"""Noticing, without being told, that several rows are one person's.

A person's rows repeat that person's baseline values. So rows that share a *key*, which is one many-valued column or a
pair, mostly share another column too, where rows with neighbouring values of the key do not. A column that is
computed from others does the same, so the outcome must confirm it: by its intraclass correlation beyond what
neighbouring rows have in common.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import rankdata
from sklearn.linear_model import LinearRegression

LEAST_PEOPLE = 30  # for the evidence to mean anything: missed small studies against false groups
ROWS_PER_PERSON = (1.9, 100)  # on average. Fewer flatter a figure little, and more are likelier a place or a product
MOST_SIZE_BIAS = 2.5  # the mean size of a row's group over that of a group. Beyond it, a key has heaps and not people
TELLING_COLUMNS = 3  # many-valued ones, which do not all heap together by chance: uneven visits against false groups
LEAST_KAPPA = 0.8  # the agreement beyond neighbours' that shows a baseline column: missed people against false groups
PAIR_KAPPAS = (0.1, 0.5)  # the same for a key's second column, and then for a third, since rounded values collide
LEAST_TURNS = 0.1  # of neighbouring values of a key, at which such a column must rise, and fall: the same
LEAST_CORRELATION = 0.1  # of the outcome within people, beyond neighbours': the same
CORRELATION_EVIDENCE = 3.0  # the standard errors that it must reach: the same
_KEY_COLUMNS = 100
_MOST_ROWS_PER_VALUE = 1000  # in a column that starts a key: time
_COMPARED_PAIRS = 2000


class Visits(NamedTuple):
    """`person`, shape (n_rows,), numbers the people from 0. `columns` are those that showed them."""

    person: np.ndarray
    columns: list[int]


class _Key(NamedTuple):
    """`values`, shape (n_rows,), tell people apart, and `columns` are constant within them, at best by `kappa`."""

    values: np.ndarray
    columns: list[int]
    kappa: float


class _Changes(NamedTuple):
    """The shares of some pairs of rows in which each column rises, falls, and differs where both observe it."""

    rises: np.ndarray
    falls: np.ndarray
    disagreement: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, pairs: np.ndarray) -> "_Changes":
        first, second = X[pairs[:: 1 + len(pairs) // _COMPARED_PAIRS].T]
        rises, falls = first < second, first > second
        n_observed = (~np.isnan(first + second)).sum(axis=0)
        disagreement = ((rises | falls).sum(axis=0) + 1) / (n_observed + 1)  # a few pairs show no agreement
        return cls(rises.mean(axis=0), falls.mean(axis=0), disagreement)


def find_visits(X: np.ndarray, numeric: list[int], outcome: np.ndarray) -> Visits | None:
    """`X` is encoded, `numeric` lists its numeric columns, and `outcome` has the shape (n_rows, n_targets)."""
    rng = np.random.default_rng(0)
    keys = [key for column in numeric[:_KEY_COLUMNS] if (key := _key_from(X, column, numeric, rng))]
    if not keys:
        return None
    keys.sort(key=lambda key: -key.kappa)
    columns = keys[0].columns
    person = _number_people(np.column_stack([key.values for key in keys if key.columns[0] in columns]))
    is_confirmed = _outcomes_agree(person, X[:, columns], _residuals(outcome, np.delete(X, columns, axis=1)))
    return Visits(person, sorted(columns)) if is_confirmed else None


def _key_from(X: np.ndarray, column: int, numeric: list[int], rng: np.random.Generator) -> _Key | None:
    """The key that this column is, or else that it makes with two others."""
    values = X[:, column]
    sizes = _sizes(values)
    if len(sizes) < LEAST_PEOPLE or not ROWS_PER_PERSON[0] <= sizes.mean() <= _MOST_ROWS_PER_VALUE:
        return None
    kappa = _kappas(X, values, rng)
    constant = [column, *np.flatnonzero(kappa > LEAST_KAPPA).tolist()]
    if len(constant) > 1 and _are_sized_like_people(sizes, X[:, constant]):
        return _Key(values, constant, kappa.max())

    columns = [column]
    for least_kappa in PAIR_KAPPAS:
        kappa[columns] = 0
        best = numeric[kappa[numeric].argmax()]
        if kappa[best] <= least_kappa:
            return None
        columns.append(best)
        values = pd.DataFrame({"key": values, "next": X[:, best]}).groupby(["key", "next"]).ngroup().to_numpy(float)
        last_kappa, kappa = kappa[best], _kappas(X, values, rng)
    columns += np.setdiff1d(np.flatnonzero(kappa > LEAST_KAPPA), columns).tolist()
    return _Key(values, columns, last_kappa) if _are_sized_like_people(_sizes(values), X[:, columns]) else None


def _sizes(key: np.ndarray) -> np.ndarray:
    """The rows with each of its values."""
    return np.bincount(pd.factorize(key[~np.isnan(key)])[0])


def _kappas(X: np.ndarray, key: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How much more each column agrees within a value of the key than between neighbouring ones, shape (width,)."""
    shuffled = rng.permutation(np.flatnonzero(~np.isnan(key)))
    order = shuffled[np.argsort(key[shuffled], kind="stable")]
    pairs = np.column_stack([order[:-1], order[1:]])
    is_tied = key[pairs[:, 0]] == key[pairs[:, 1]]
    if is_tied.all() or not is_tied.any():
        return np.zeros(X.shape[1])
    tied, neighbours = _Changes.of(X, pairs[is_tied]), _Changes.of(X, pairs[~is_tied])
    # The key itself, and any transform of it, only rises or only falls.
    turns = np.minimum(neighbours.rises, neighbours.falls) > LEAST_TURNS
    return turns * (1 - tied.disagreement / neighbours.disagreement)


def _are_sized_like_people(sizes: np.ndarray, baseline: np.ndarray) -> bool:
    """`sizes` are the rows with each value of a key, and `baseline` the columns that are constant within those."""
    fewest, most = ROWS_PER_PERSON
    if len(sizes) < LEAST_PEOPLE or not fewest <= sizes.mean() <= most:
        return False
    if np.average(sizes, weights=sizes) <= MOST_SIZE_BIAS * sizes.mean():
        return True
    tell_most_apart = pd.DataFrame(baseline).nunique() > len(sizes) / 2
    return bool(tell_most_apart.sum() >= TELLING_COLUMNS)


def _number_people(keys: np.ndarray) -> np.ndarray:
    """By the first of the `keys`. A row that lacks it joins a row with its value of the next, or else stands alone."""
    person = pd.Series(keys[:, 0]).rank(method="dense")
    for place, key in enumerate(keys.T[1:], 1):
        own_number = place * len(keys) + pd.Series(key).rank(method="dense")
        person = person.fillna(person.groupby(key).transform("first")).fillna(own_number)
    return pd.factorize(person.fillna(-1 - person.index.to_series()))[0]


def _residuals(outcome: np.ndarray, changing: np.ndarray) -> np.ndarray:
    """The outcome's ranks, less a line in the columns that change between visits, which would hide a person's part."""
    ranks = rankdata(outcome, axis=0)
    design = _ranks(changing[:, : min(_KEY_COLUMNS, len(outcome) // LEAST_PEOPLE)])
    if design.shape[1] == 0:
        return ranks
    return ranks - LinearRegression().fit(design, ranks).predict(design)


def _ranks(X: np.ndarray) -> np.ndarray:
    """From 0 to 1 in each column, with a gap in the middle."""
    return pd.DataFrame(X).rank(pct=True).fillna(0.5).to_numpy()


def _outcomes_agree(person: np.ndarray, baseline: np.ndarray, outcome: np.ndarray) -> bool:
    """Whether a row's outcome is clearly nearer another of its person's than one of the most similar person's."""
    order = np.argsort(person, kind="stable")
    sizes = np.bincount(person)
    starts = np.cumsum(sizes) - sizes
    ranks = _ranks(baseline[order[starts]])
    repeated = np.flatnonzero(sizes > 1)[:_COMPARED_PAIRS]
    neighbour = KDTree(ranks).query(ranks[repeated], k=2)[1][:, 1]

    means = np.add.reduceat(outcome[order], starts) / sizes[:, None]
    variances = np.add.reduceat(((outcome - means[person]) ** 2).sum(axis=1)[order], starts) / sizes
    # The mean squared difference between two rows of a person, and between one of theirs and one of the neighbour's.
    within = 2 * variances[repeated] * sizes[repeated] / (sizes[repeated] - 1)
    between = variances[repeated] + variances[neighbour] + ((means[repeated] - means[neighbour]) ** 2).sum(axis=1)
    excess = between - within
    is_large = excess.sum() > LEAST_CORRELATION * between.sum()
    return bool(is_large and excess.sum() > CORRELATION_EVIDENCE * excess.std() * np.sqrt(len(excess)))
