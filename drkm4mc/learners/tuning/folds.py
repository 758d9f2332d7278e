"""Splitting subjects into training and held-out parts. A cluster is never split."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator, check_cv

from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import check_count
from drkm4mc.outcomes.labelled import LabelledRows, check_groups
from drkm4mc.outcomes.times.censored import as_censored, is_censored
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.weights import are_counts

Folds: TypeAlias = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]]  # what a user gives as `cv`


class Split(NamedTuple):
    """The row numbers of a fold's two parts."""

    train: np.ndarray
    held: np.ndarray


Folding = int | list[Split]  # a number of folds, or splits of the labelled rows


def read_folds(cv: Any, rows: LabelledRows, X: TableLike, y: ArrayLike, groups: ArrayLike | None) -> Folding:
    """A user's `cv`. A splitter sees all the rows as they were given, those of zero weight too."""
    if isinstance(cv, Integral):
        return check_count("cv", cv, 2)
    if are_counts(rows.weighting) and groups is None:
        raise ValueError(
            "With counts, a row's people are shared out among the folds, which a splitter cannot do. Use a number "
            "of folds, such as cv=5."
        )
    n_given = rows.n_given
    labels = as_censored(np.asarray(y))["event"] if is_censored(y) else np.asarray(y).ravel()
    class_numbers = pd.factorize(labels, sort=True)[0]
    group_numbers = None if groups is None else check_groups(groups, n_given)

    def rows_in(part: Any) -> np.ndarray:
        try:
            given = np.arange(n_given)[part]
        except IndexError as error:
            raise ValueError(f"cv names a row that X does not have. Give positions from 0 to {n_given - 1}.") from error
        if are_counts(rows.weighting):
            return np.flatnonzero(np.isin(rows.source, given))
        return np.searchsorted(rows.source, given[np.isin(given, rows.source)])  # in the user's order

    splits = [Split(*map(rows_in, parts)) for parts in check_cv(cv).split(X, class_numbers, groups)]
    if group_numbers is not None:
        _check_groups_are_whole(splits, group_numbers[rows.source])
    return splits


def _check_groups_are_whole(splits: list[Split], groups: np.ndarray) -> None:
    if any(np.isin(groups[split.held], groups[split.train]).any() for split in splits):
        raise ValueError(
            "cv puts rows of one group on both sides of a split, which would flatter the model. Use a number of "
            "folds, such as cv=5, or a splitter that keeps groups together, such as GroupKFold."
        )


def make_splits(folding: Folding, subjects: Subjects, rng: np.random.Generator) -> list[Split]:
    """The splits of these subjects, which may be a sample of the labelled rows. A cluster follows its first row."""
    _, first_row, cluster = np.unique(subjects.cluster, return_index=True, return_inverse=True)
    if isinstance(folding, int):
        fold = _stratified_folds(folding, subjects.take(first_row), rng)[cluster]
        return [Split(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(fold.max() + 1)]

    leader = subjects.row[first_row][cluster]

    def subjects_in(part: np.ndarray) -> np.ndarray:
        if subjects.is_clustered:
            return np.flatnonzero(np.isin(leader, part))
        return np.searchsorted(subjects.row, part[np.isin(part, subjects.row)])  # in the user's order

    splits = [Split(subjects_in(split.train), subjects_in(split.held)) for split in folding]
    if not any(len(split.held) for split in splits):
        raise ValueError("cv holds out no row of positive weight. Use other folds, such as cv=5.")
    return [split for split in splits if len(split.held)]


def _stratified_folds(n_folds: int, leaders: Subjects, rng: np.random.Generator) -> np.ndarray:
    if len(leaders) < 2:
        raise ValueError("All the rows are of one group, so none can be held out. Give at least two groups.")
    fold = np.empty(len(leaders), int)
    fold[leaders.shuffled_strata(rng)] = np.arange(len(leaders)) % n_folds
    return fold
