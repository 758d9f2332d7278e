"""One machine for each pattern of gaps."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin

from drkm4mc.estimators.classifiers import CompleteCaseClassifier
from drkm4mc.learners.tuning.folds import Folding
from drkm4mc.missing.patterns import Patterns
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import Seed, UnsuitableTableError, check_count
from drkm4mc.outcomes.classes import classes_of
from drkm4mc.strategies.base import WrappingStrategy, inner_values, train_inner
from drkm4mc.tables.scaling import Scaling

LEAST_PATTERN_SHARE = 0.25  # of the rows. A pattern that fewer could train is filled in: its own machine's noise
MAX_PATTERNS = 300


class _Machine(NamedTuple):
    """The columns that a pattern's machine reads, and the machine: None if there are no columns."""

    columns: np.ndarray
    estimator: ClassifierMixin | None


def _by_pattern(X: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The observed columns and the rows of each pattern that occurs, both as masks."""
    patterns = Patterns.find(np.isnan(X))
    if len(patterns.masks) > MAX_PATTERNS:
        raise UnsuitableTableError(
            f"The table has {len(patterns.masks):,} patterns of gaps, and a pattern mixture takes at most "
            f"{MAX_PATTERNS}. Use dr(), or predict in smaller batches."
        )
    observed = np.vstack([~patterns.masks, np.ones(X.shape[1], bool)])
    return [(observed[pattern], patterns.index == pattern) for pattern in np.unique(patterns.index)]


@dataclass(frozen=True)
class _MixtureRule:
    """It keeps the training rows, to train a machine for a pattern that is first met at prediction."""

    subjects: Subjects
    template: ClassifierMixin | None
    min_rows: int
    seed: int
    machines: dict[bytes, _Machine | None] = field(default_factory=dict)

    def _has_every_class(self, rows: np.ndarray) -> bool:
        return len(np.unique(self.subjects.y[rows])) == self.subjects.outcome.n_strata

    def train(self, pattern: np.ndarray) -> _Machine | None:
        """The machine for rows that observe the columns marked in `pattern`, or None if too few rows could train it."""
        observed = ~np.isnan(self.subjects.X)
        columns = np.flatnonzero(pattern)
        if len(columns) == 0:
            return _Machine(columns, None)
        rows = (observed == pattern).all(axis=1)
        borrows_rows = rows.sum() < self.min_rows or not self._has_every_class(rows)
        if borrows_rows:
            rows = observed[:, columns].all(axis=1)
        if rows.sum() < min(self.min_rows, LEAST_PATTERN_SHARE * len(rows)) or not self._has_every_class(rows):
            return None
        X = self.subjects.X[np.ix_(rows, columns)]
        template = self._untuned(*X.shape) if borrows_rows and self.template is None else self.template
        return _Machine(columns, self._fit(template, X, self.subjects.take(rows)))

    def _untuned(self, n_rows: int, n_columns: int) -> ClassifierMixin:
        """Rare patterns are many, so they take the whole table's settings, scaled as the usual values are."""
        all_rows, all_columns = self.subjects.X.shape
        lam = self._on_filled_rows.lam_ * all_rows / n_rows
        return CompleteCaseClassifier(lam, self._on_filled_rows.sigma_ * all_columns / n_columns, cv=None)

    def _fit(self, template: ClassifierMixin | None, X: np.ndarray, subjects: Subjects) -> ClassifierMixin:
        return train_inner(template, X, subjects, np.random.default_rng(self.seed))

    def _filled(self, X: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(X), self._means, X)

    @cached_property
    def _means(self) -> np.ndarray:
        return Scaling.fit(self.subjects.X, self.subjects.weight).centre

    @cached_property
    def _on_filled_rows(self) -> ClassifierMixin:
        return self._fit(self.template, self._filled(self.subjects.X), self.subjects)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        mean_label = np.average(classes_of(self.subjects).signs(self.subjects.y), axis=1, weights=self.subjects.weight)
        values = np.tile(mean_label, (len(X), 1))
        for pattern, rows in _by_pattern(X):
            machine = self.machines.get(pattern.tobytes()) or self.train(pattern)
            if machine is None:
                values[rows] = inner_values(self._on_filled_rows, self._filled(X[rows]))
            elif machine.estimator is not None:
                values[rows] = inner_values(machine.estimator, X[np.ix_(rows, machine.columns)])
        return values


@dataclass(eq=False, repr=False)
class PatternMixtureClassifier(WrappingStrategy):
    """Train a classifier for each pattern of gaps, on that pattern's rows and observed columns.

    A pattern with fewer than `min_rows` rows, or without every class, or first met at prediction, trains
    on all the rows that observe its columns, by default with settings tuned once on the whole table. If even those
    lack a class, or are fewer than both `min_rows` and a quarter of the table, the pattern is predicted by one machine
    for all rows, with column means in their gaps. The estimator therefore keeps its training rows. It takes at most
    300 patterns.

    Parameters
    ----------
    estimator, random_state
        As in `MeanImputationClassifier`.
    min_rows : int, default=50
    """

    estimator: ClassifierMixin | None = None
    _: KW_ONLY
    min_rows: int = 50
    random_state: Seed = None

    def _learn(self, subjects: Subjects, folding: Folding, rng: np.random.Generator) -> _MixtureRule:
        rule = _MixtureRule(subjects, self.estimator, check_count("min_rows", self.min_rows), int(rng.integers(2**31)))
        machines = {pattern.tobytes(): rule.train(pattern) for pattern, _ in _by_pattern(subjects.X)}
        return replace(rule, machines=machines)
