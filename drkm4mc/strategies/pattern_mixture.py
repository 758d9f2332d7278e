"""One machine for each pattern of gaps."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from drkm4mc.missing.patterns import Patterns, Subjects
from drkm4mc.options import check_count
from drkm4mc.strategies.base import Wrapping, values_of
from drkm4mc.tables.classes import signs

MAX_PATTERNS = 300

Machine = tuple[np.ndarray, BaseEstimator | None]  # the columns that it reads; None if there are none


def _by_pattern(X: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The observed columns and the rows of each pattern that occurs."""
    patterns = Patterns.find(np.isnan(X))
    if len(patterns.masks) > MAX_PATTERNS:
        raise ValueError(
            f"The table has {len(patterns.masks):,} patterns of gaps, and a pattern mixture takes at most "
            f"{MAX_PATTERNS}. Use dr(), or predict in smaller batches."
        )
    seen = np.vstack([~patterns.masks, np.ones(X.shape[1], bool)])
    return [(seen[r], patterns.index == r) for r in np.unique(patterns.index)]


class PatternMixtureClassifier(Wrapping):
    """Train `estimator` for each pattern, on that pattern's rows and observed columns.

    A pattern with fewer than `min_rows` rows, or without every class, or first met at prediction, trains
    on all the rows that observe its columns. If even those lack a class, its gappiest columns are left
    out. The estimator therefore keeps its training rows.
    """

    def __init__(self, estimator: Any = None, *, min_rows: int = 50, random_state: Any = None) -> None:
        self.estimator = estimator
        self.min_rows = min_rows
        self.random_state = random_state

    def _fit(self, subjects: Subjects, rng: np.random.Generator) -> None:
        check_count("min_rows", self.min_rows)
        self.subjects_, self.seed_ = subjects, int(rng.integers(2**31))
        self.machines_ = {seen.tobytes(): self._machine(seen) for seen, _ in _by_pattern(subjects.X)}

    def _machine(self, seen: np.ndarray) -> Machine:
        X, y, classes = self.subjects_.X, self.subjects_.y, self.subjects_.n_classes
        observed, columns = ~np.isnan(X), np.flatnonzero(seen)
        rows = (observed == seen).all(axis=1)
        if rows.sum() < self.min_rows or len(np.unique(y[rows])) < classes:
            while len(np.unique(y[rows := observed[:, columns].all(axis=1)])) < classes:
                columns = np.delete(columns, observed[:, columns].sum(axis=0).argmin())
        if len(columns) == 0:
            return columns, None
        return columns, self._train(X[np.ix_(rows, columns)], y[rows], np.random.default_rng(self.seed_))

    def _values(self, X: np.ndarray) -> np.ndarray:
        values = np.tile(signs(self.subjects_.y, self.subjects_.n_classes).mean(axis=1), (len(X), 1))
        for seen, rows in _by_pattern(X):
            columns, machine = self.machines_.get(seen.tobytes()) or self._machine(seen)
            if machine is not None:
                values[rows] = values_of(machine, X[np.ix_(rows, columns)])
        return values
