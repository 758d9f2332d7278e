"""Splitting subjects into training and held-out parts."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator, check_cv

from drkm4mc.missing.patterns import Subjects
from drkm4mc.options import check_count

Folds: TypeAlias = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]]  # what a user gives as `cv`


class Split(NamedTuple):
    """The row numbers of a fold's two parts."""

    train: np.ndarray
    held: np.ndarray


def can_split_a_sample(cv: Folds) -> bool:
    """Whether these folds can be made on some of the rows. A list of splits refers to all of them."""
    return isinstance(cv, Integral) or hasattr(cv, "split")


def make_splits(cv: Any, subjects: Subjects, kept: np.ndarray, rng: np.random.Generator) -> list[Split]:
    """The folds that `cv` asks for. `kept` marks which of the user's rows are among the subjects."""
    if isinstance(cv, Integral):
        return _stratified_splits(min(check_count("cv", cv, 2), len(subjects)), subjects, rng)
    splitter = check_cv(cv)
    if hasattr(cv, "split"):
        return [Split(*parts) for parts in splitter.split(subjects.X, subjects.y)]
    place_among_subjects = np.cumsum(kept) - 1

    def subjects_in(part: np.ndarray) -> np.ndarray:
        rows = np.arange(len(kept))[part]
        return place_among_subjects[rows[kept[rows]]]

    return [Split(subjects_in(train), subjects_in(held)) for train, held in splitter.split()]


def _stratified_splits(n_folds: int, subjects: Subjects, rng: np.random.Generator) -> list[Split]:
    fold = np.empty(len(subjects), int)
    fold[subjects.shuffled_strata(rng)] = np.arange(len(subjects)) % n_folds
    return [Split(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]
