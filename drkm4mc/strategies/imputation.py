"""Fill the gaps, then train as if there had been none."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.impute import KNNImputer

from drkm4mc.learners.tuning.folds import Folding
from drkm4mc.missing.imputation.drawing import draw_valid
from drkm4mc.missing.imputation.imputers import Imputer, check_imputer, fit_imputer
from drkm4mc.missing.imputation.normal import fit_normals
from drkm4mc.missing.imputation.population import NormalPopulation, Population, average_over_gaps
from drkm4mc.missing.subjects import Subjects
from drkm4mc.options import ImputerName, Seed, check_count, check_rows
from drkm4mc.strategies.base import Strategy, WrappingStrategy, inner_values, train_inner
from drkm4mc.tables.frames import TableLike
from drkm4mc.tables.scaling import Scaling

MAX_KNN_ROWS = 20_000  # the search for neighbours is quadratic


@dataclass(frozen=True)
class _FillingRule:
    fill: Callable[[np.ndarray], np.ndarray]
    estimator: ClassifierMixin

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return inner_values(self.estimator, self.fill(X))


@dataclass(frozen=True)
class _MeanFill:
    means: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(X), self.means, X)


@dataclass(eq=False, repr=False)
class MeanImputationClassifier(WrappingStrategy):
    """Fill each gap with its column's mean, then train a classifier.

    Parameters
    ----------
    estimator : classifier with `decision_function`, optional
        By default, the package's tuned kernel machine.
    random_state : int, Generator or RandomState, optional
    """

    estimator: ClassifierMixin | None = None
    _: KW_ONLY
    random_state: Seed = None

    def _learn(self, subjects: Subjects, folding: Folding, rng: np.random.Generator) -> _FillingRule:
        fill = _MeanFill(Scaling.fit(subjects.X, subjects.weight).centre)
        return _FillingRule(fill, train_inner(self.estimator, fill(subjects.X), subjects, rng))


@dataclass(frozen=True)
class _NeighbourFill:
    """`imputer` was fitted on the standardised columns, followed by any that the call is given as `labels`."""

    scaling: Scaling
    imputer: KNNImputer

    def __call__(self, X: np.ndarray, *labels: np.ndarray) -> np.ndarray:
        filled = self.imputer.transform(np.hstack([self.scaling(X), *labels]))[:, : X.shape[1]]
        return np.where(np.isnan(X), self.scaling.undo(filled), X)


@dataclass(eq=False, repr=False)
class KNNImputationClassifier(WrappingStrategy):
    """Fill each gap with the mean of its nearest rows on standardised columns, then train a classifier.

    It takes at most 20,000 rows.

    Parameters
    ----------
    estimator, random_state
        As in `MeanImputationClassifier`.
    n_neighbors : int, default=10
    weights : {"uniform", "distance"} or callable, default="uniform"
        As in scikit-learn's `KNNImputer`.
    label_weight : int, default=1
        In training, the label counts as this many more columns.
    """

    estimator: ClassifierMixin | None = None
    _: KW_ONLY
    n_neighbors: int = 10
    weights: Literal["uniform", "distance"] | Callable[[np.ndarray], np.ndarray] = "uniform"
    label_weight: int = 1
    random_state: Seed = None

    def _learn(self, subjects: Subjects, folding: Folding, rng: np.random.Generator) -> _FillingRule:
        check_rows(type(self).__name__, len(subjects), MAX_KNN_ROWS)
        scaling = Scaling.fit(subjects.X)
        classes = subjects.outcome.as_predictors(subjects.y)
        labels = [classes / classes.std(axis=0)] * check_count("label_weight", self.label_weight, 0)

        def neighbours(*extra_columns: np.ndarray) -> _NeighbourFill:
            imputer = KNNImputer(n_neighbors=self.n_neighbors, weights=self.weights).set_output(transform="default")
            return _NeighbourFill(scaling, imputer.fit(np.hstack([scaling(subjects.X), *extra_columns])))

        filled = neighbours(*labels)(subjects.X, *labels)
        return _FillingRule(neighbours(), train_inner(self.estimator, filled, subjects, rng))


@dataclass(frozen=True)
class _PooledRule:
    estimators: list[ClassifierMixin]
    completion: Population

    def _pooled(self, points: np.ndarray) -> np.ndarray:
        return np.mean([inner_values(estimator, points) for estimator in self.estimators], axis=0)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return average_over_gaps(self._pooled, X, self.completion)


@dataclass(eq=False, repr=False)
class MultipleImputationClassifier(WrappingStrategy):
    """Train a classifier on each of several tables drawn given the label, and average the decision values.

    Parameters
    ----------
    estimator, random_state
        As in `MeanImputationClassifier`.
    imputer : {"normal", "regression", "donors", "em"} or Imputer, default="normal"
    n_imputations : int, default=5
    """

    estimator: ClassifierMixin | None = None
    _: KW_ONLY
    imputer: ImputerName | Imputer = "normal"
    n_imputations: int = 5
    random_state: Seed = None

    def _learn(self, subjects: Subjects, folding: Folding, rng: np.random.Generator) -> _PooledRule:
        check_imputer(self.imputer)
        n_tables = check_count("n_imputations", self.n_imputations)
        if subjects.patterns.complete.all():
            n_tables = 1
        imputer = fit_imputer(self.imputer, subjects, int(rng.integers(2**31)))
        drawn = draw_valid(imputer, subjects.X, subjects.y, n_tables, subjects.categories, rng)
        estimators = [train_inner(self.estimator, table, subjects, rng) for table in drawn.swapaxes(0, 1)]
        normals = fit_normals(subjects.X, subjects.y, subjects.outcome.n_strata, subjects.weight)
        return _PooledRule(estimators, NormalPopulation(normals, subjects.categories))

    @property
    def estimators_(self) -> list[ClassifierMixin]:
        """The separate machines, which take encoded rows and predict class numbers."""
        return self._model().rule.estimators


def _as_it_is(X: np.ndarray) -> np.ndarray:
    if np.isnan(X).any():
        raise ValueError(
            "The oracle takes no gaps (NaN). Train it with fit(X, y, X_full=...), and give it complete rows."
        )
    return X


@dataclass(eq=False, repr=False)
class OracleClassifier(Strategy):
    """Train a classifier on the values that the gaps hide: the yardstick of a simulation.

    Parameters
    ----------
    estimator, random_state
        As in `MeanImputationClassifier`.
    """

    estimator: ClassifierMixin | None = None
    _: KW_ONLY
    random_state: Seed = None

    _takes_gaps = False

    def fit(self, X: TableLike, y: ArrayLike, X_full: TableLike | None = None, groups: ArrayLike | None = None) -> Self:
        """Train on the table before its gaps.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            Used if `X_full` is not given, and then without gaps.
        y : array-like of shape (n_rows,)
        X_full : array-like or DataFrame of shape (n_rows, n_columns), optional
        groups : array-like of shape (n_rows,), optional

        Returns
        -------
        self
        """
        return self._fit(X if X_full is None else X_full, y, groups)

    def _learn(self, subjects: Subjects, folding: Folding, rng: np.random.Generator) -> _FillingRule:
        return _FillingRule(_as_it_is, train_inner(self.estimator, _as_it_is(subjects.X), subjects, rng))
